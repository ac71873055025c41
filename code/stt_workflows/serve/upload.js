// Files are sent one after another, so that one person does not fill the server's queue.
import {Card, UNREACHABLE, clock, element, languageName, onSingleClick, say} from "./card.js";

const IN_PLAIN_WORDS = {
  401: "The server wants an API key. Enter it above, and try again.",
  429: "The server is busy with other people's files. Try again in a moment.",
  502: UNREACHABLE, 503: UNREACHABLE, 504: UNREACHABLE,
};
const READ_AHEAD_S = 150;  // how far the server reads beyond its text
const waiting = [];
let isWorking = false;

export function isUploading() {
  return isWorking;
}

async function work() {
  if (isWorking) return;
  isWorking = true;
  while (waiting.length) await waiting.shift().send();
  isWorking = false;
}

function messageIn(body) {
  try {
    return JSON.parse(body).error.message;
  } catch {
    return "The server stopped before the end.";
  }
}

export class Upload extends Card {
  // `server` has the key, the model's limits, and a way to ask for the key again.
  constructor(file, server) {
    super(file.name);
    this.file = file;
    this.server = server;
    onSingleClick(this.part(".cancel"), () => this.cancel());
    onSingleClick(this.part(".again"), () => this.enqueue());
    this.part(".tracks select").onchange = () => this.enqueue();
  }

  enqueue() {
    this.language = element("language").value;
    this.speakers = element("speakers").value;
    this.lastSpeaker = null;
    this.heardUntil = 0;
    this.request = null;
    const hadFocus = this.root.contains(document.activeElement);
    for (const selector of [".lines", ".notices"]) this.part(selector).textContent = "";
    for (const selector of ["progress", ".cancel"]) this.part(selector).hidden = false;
    for (const selector of [".again", ".tracks"]) this.part(selector).hidden = true;
    if (hadFocus) this.root.focus({preventScroll: true});
    this.offerToSave({});
    this.progress("Waiting", 0);
    waiting.push(this);
    work();
  }

  cancel() {
    if (this.request) return this.request.abort();
    waiting.splice(waiting.indexOf(this), 1);
    this.fail("Cancelled.", false);
  }

  fail(text, isError = true) {
    this.part(".again").hidden = false;
    this.part(".tracks").hidden = this.part(".tracks select").length < 2;
    this.end(text.replace(/^the audio: /, "This file could not be read: "), isError);
  }

  progress(text, share) {
    say(this.part(".state"), text);
    if (Number.isFinite(share)) this.part("progress").value = Math.min(share, 1);
    else this.part("progress").removeAttribute("value");
  }

  form() {
    const body = new FormData();
    body.append("stream", "true");
    body.append("details", "true");
    body.append("language", this.language);
    body.append("response_format", this.speakers ? "diarized_json" : "json");
    body.append("speakers", this.speakers);
    body.append("track", this.part(".tracks select").value);
    body.append("file", this.file);
    return body;
  }

  // With XMLHttpRequest, since fetch does not show an upload's progress.
  send() {
    const largestMib = this.server.model.max_upload_mib;
    if (this.file.size > largestMib * 2 ** 20) {
      return this.fail(`This file is over the server's limit of ${largestMib} MiB. Compress or split it.`);
    }
    const request = new XMLHttpRequest();
    this.request = request;
    let read = 0;
    let hasEnded = false;
    const takeEvents = () => {
      while (request.status === 200) {
        const end = request.responseText.indexOf("\n\n", read);
        if (end < 0) return;
        hasEnded = this.take(JSON.parse(request.responseText.slice(read + "data: ".length, end)));
        read = end + 2;
      }
    };
    request.upload.onprogress = event => this.progress("Sending", event.loaded / event.total);
    request.upload.onload = () => this.progress("Transcribing", NaN);
    request.onprogress = takeEvents;
    request.onabort = () => this.fail("Cancelled.", false);
    request.onerror = () => this.fail(read ? "The connection was lost before the end." : `The file could not be sent. ${UNREACHABLE}`);
    request.onload = () => {
      takeEvents();
      if (!hasEnded) this.fail(IN_PLAIN_WORDS[request.status] ?? messageIn(request.responseText));
      if (request.status === 401) this.server.askForKey();
    };
    request.open("POST", "v1/audio/transcriptions");
    if (this.server.key) request.setRequestHeader("Authorization", `Bearer ${this.server.key}`);
    request.send(this.form());
    return new Promise(resolve => request.onloadend = resolve);
  }

  // Returns whether it was the last event.
  take(event) {
    if (event.error) this.fail(event.error.message);
    else if (event.type === "transcript.text.done") this.finish(event);
    else if (event.type === "progress") {
      const done = Math.max(this.heardUntil, event.read - READ_AHEAD_S);
      this.progress(`Transcribing: ${clock(done)}${event.duration ? ` of ${clock(event.duration)}` : ""}`, done / event.duration);
    } else if (event.type === "transcript.text.segment") {
      if (event.speaker !== this.lastSpeaker) this.addSpeaker(event.speaker);
      this.lastSpeaker = event.speaker;
      this.addLine(event.start, event.text);
    } else if (!event.segment_id) {  // with one, the whole segment follows
      this.addLine(event.start, event.delta);
      this.heardUntil = event.end;
    }
    return Boolean(event.error) || event.type === "transcript.text.done";
  }

  finish({text, txt, srt, vtt, languages, tracks, track, notices = []}) {
    const warnings = notices.filter(notice => notice.kind !== "other_tracks");  // the list of tracks says that
    for (const {start, end, message} of warnings) {
      const times = [...new Set([start, end].map(clock))].join(" to ");
      this.addNotice(`${times}: ${message.slice(message.indexOf(": ") + 2)}`);
    }
    this.part(".tracks select").replaceChildren(...tracks.map((label, index) => new Option(label, index + 1)));
    this.part(".tracks select").value = track;
    this.part(".tracks").hidden = tracks.length < 2;
    const spoken = languages.map(({code}) => languageName(code)).join(", ");
    const outcome = !text ? "No speech was found" : warnings.length ? "Transcribed, with warnings" : "Done";
    this.offerToSave(text ? {txt: this.speakers ? txt : `${text}\n`, srt, vtt} : {});
    this.end(`${outcome}.${text && spoken ? ` Language: ${spoken}.` : ""}`, false);
  }
}
