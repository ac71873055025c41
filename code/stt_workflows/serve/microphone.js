// Sends the microphone to the Realtime route, and reports its captions.
import {UNREACHABLE} from "./card.js";

const WHY_NOT = {
  NotAllowedError: "The browser may not use the microphone. Allow it in the address bar, and try again.",
  NotFoundError: "No microphone was found. Plug one in, and try again.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};
const MOST_UNSENT_BYTES = 4e6;  // half a minute

export class Recording {
  hasEnded = false;

  // `listener.onEnd` is called once, with the trouble if there was any.
  constructor(listener) {
    this.listener = listener;
  }

  // The microphone is opened after the server has answered, so that it is never on for nothing.
  async start(key, language) {
    if (!navigator.mediaDevices) return this.end("A browser gives the microphone only to pages on localhost or HTTPS.");
    this.context = new AudioContext();
    try {
      await this.context.audioWorklet.addModule("recorder.js");
    } catch {
      return this.end(UNREACHABLE);
    }
    if (!this.hasEnded) this.connect(key, language);
  }

  connect(key, language) {
    const address = new URL("v1/realtime?intent=transcription&captions=1", location.href.replace(/^http/, "ws"));
    const token = encodeURIComponent(key).replace(/[()]/g, mark => `%${mark.charCodeAt().toString(16)}`);
    this.socket = new WebSocket(address, key ? ["realtime", `openai-insecure-api-key.${token}`] : ["realtime"]);
    this.socket.onclose = () => this.end("The server takes no live session now. It may have too many, or be out of reach.");
    this.socket.onmessage = ({data}) => this.take(JSON.parse(data));
    this.socket.onopen = () => {
      this.socket.onclose = () => this.end("The connection to the server was lost.");
      const input = {format: {type: "audio/pcm", rate: this.context.sampleRate}, transcription: {language: language || null}};
      this.send("session.update", {session: {type: "transcription", audio: {input}}});
      this.openMicrophone();
    };
  }

  async openMicrophone() {
    try {
      this.stream = await navigator.mediaDevices.getUserMedia({audio: {channelCount: 1}});
    } catch (error) {
      return this.end(WHY_NOT[error.name] ?? "The microphone cannot be opened.");
    }
    if (this.hasEnded) return this.closeMicrophone();  // while the browser was asking for permission
    this.stream.getTracks()[0].onended = () => this.stop();
    this.recorder = new AudioWorkletNode(this.context, "recorder", {numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit"});
    this.recorder.port.onmessage = ({data}) => this.sendSamples(data);
    this.context.createMediaStreamSource(this.stream).connect(this.recorder);
    this.listener.onListening();
  }

  closeMicrophone() {
    if (this.recorder) this.recorder.port.onmessage = null;
    for (const track of this.stream?.getTracks() ?? []) track.stop();
    this.context?.close();
    this.context = null;
  }

  send(type, fields) {
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify({type, ...fields}));
  }

  sendSamples(samples) {
    if (this.socket.bufferedAmount > MOST_UNSENT_BYTES) return this.end("The connection is too slow for live captions.");
    this.send("input_audio_buffer.append", {audio: btoa(String.fromCharCode(...new Uint8Array(samples.buffer)))});
  }

  take(event) {
    if (event.type === "caption") this.listener.onCaption(event);
    else if (event.type === "input_audio_buffer.cleared") this.end(null);
    else if (event.error && event.error.code !== "input_audio_buffer_commit_empty") this.listener.onWarning(event.error.message);
  }

  stop() {
    if (!this.recorder) return this.end(null);
    this.closeMicrophone();
    this.send("input_audio_buffer.commit");
    this.send("input_audio_buffer.clear");  // its answer comes after the last caption
    this.listener.onFinishing();
  }

  // It does not wait for the socket to close, which takes a server that answers.
  end(trouble) {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.closeMicrophone();
    this.socket?.close();
    this.listener.onEnd(trouble);
  }
}
