// Sends the microphone to the Realtime route, and reports its captions.
const WHY_NOT = {
  NotAllowedError: "The browser may not use the microphone. Allow it in the address bar, and try again.",
  NotFoundError: "No microphone was found. Plug one in, and try again.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};
const MOST_UNSENT_BYTES = 4e6;  // half a minute

// Returns a function that ends the recording. `onEnd` gets the trouble, if there was any.
export async function record({key, language, onCaption, onWarning, onEnd}) {
  if (!navigator.mediaDevices) throw new Error("A browser gives the microphone only to pages on localhost or HTTPS.");
  const stream = await navigator.mediaDevices.getUserMedia({audio: {channelCount: 1}}).catch(error => {
    throw new Error(WHY_NOT[error.name] ?? "The microphone cannot be opened.");
  });
  const context = new AudioContext();
  await context.audioWorklet.addModule("recorder.js");
  const recorder = new AudioWorkletNode(context, "recorder", {numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit"});
  const address = new URL("v1/realtime?intent=transcription&captions=1", location.href.replace(/^http/, "ws"));
  const token = encodeURIComponent(key).replace(/[()]/g, mark => `%${mark.charCodeAt().toString(16)}`);
  const socket = new WebSocket(address, ["realtime", ...key ? [`openai-insecure-api-key.${token}`] : []]);
  const send = (type, fields) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify({type, ...fields}));
  let trouble = "The server takes no live session now. It may have too many, or be out of reach.";

  function release() {
    recorder.port.onmessage = null;
    for (const track of stream.getTracks()) track.stop();
    if (context.state !== "closed") context.close();
  }

  function close(reason) {
    trouble = reason;
    socket.close();
  }

  socket.onopen = () => {
    trouble = "The connection to the server was lost.";
    const input = {format: {type: "audio/pcm", rate: context.sampleRate}, transcription: {language: language || null}};
    send("session.update", {session: {type: "transcription", audio: {input}}});
    context.createMediaStreamSource(stream).connect(recorder);
  };
  recorder.port.onmessage = ({data}) => {
    if (socket.bufferedAmount > MOST_UNSENT_BYTES) close("The connection is too slow for live captions.");
    send("input_audio_buffer.append", {audio: btoa(String.fromCharCode(...new Uint8Array(data.buffer)))});
  };
  socket.onmessage = ({data}) => {
    const event = JSON.parse(data);
    if (event.type === "caption") onCaption(event);
    else if (event.type === "input_audio_buffer.cleared") close(null);
    else if (event.type === "error" && event.error.code !== "input_audio_buffer_commit_empty") onWarning(event.error.message);
  };
  socket.onclose = () => {
    release();
    onEnd(trouble);
  };
  const stop = () => {
    release();
    if (socket.readyState !== WebSocket.OPEN) return close(null);
    send("input_audio_buffer.commit");
    send("input_audio_buffer.clear");  // its answer comes after the last caption
  };
  stream.getTracks()[0].onended = stop;
  return stop;
}
