// The upload page. Files are sent one after another, so that one person does not fill the server's queue.
import {record} from "./microphone.js";

const element = id => document.getElementById(id);
const UNREACHABLE = "The server cannot be reached. Check that it is running, and your connection.";
const IN_PLAIN_WORDS = {
  401: "The server wants an API key. Enter it above, and try again.",
  429: "The server is busy with other people's files. Try again in a moment.",
  502: UNREACHABLE, 503: UNREACHABLE, 504: UNREACHABLE,
};
const waiting = [];
let key = "", isWorking = false, largestUpload = Infinity;

function say(target, text, isError = false) {
  target.textContent = text;
  target.classList.toggle("error", isError);
}

function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(Math.floor);
  const two = number => String(number).padStart(2, "0");
  return hours ? `${hours}:${two(minutes)}:${two(rest)}` : `${minutes}:${two(rest)}`;
}

function languageName(code) {
  try {
    return new Intl.DisplayNames(["en"], {type: "language"}).of(code);
  } catch {
    return code;  // a fine-tune's own tag
  }
}

function askForKey(text) {
  element("unlock").hidden = false;
  element("key").focus();
  say(element("status"), text, Boolean(key));
}

async function connect() {
  if (/[^ -~]/.test(key)) return askForKey("That key is not right. Try again.");
  let model;
  try {
    const response = await fetch("v1/models", {headers: key ? {Authorization: `Bearer ${key}`} : {}});
    if (response.status === 401) return askForKey(key ? "That key is not right. Try again." : "This server needs an API key.");
    [model] = (await response.json()).data;
  } catch {
    return say(element("status"), UNREACHABLE, true);
  }
  const select = element("language");
  if (select.length === 1) {
    const options = model.languages.map(code => new Option(languageName(code), code));
    select.append(...options.sort((one, other) => one.text.localeCompare(other.text)));
  }
  largestUpload = model.max_upload_mib;
  select.parentElement.hidden = model.languages.length < 2;
  element("unlock").hidden = true;
  element("controls").hidden = false;
  say(element("status"), `With ${model.id}`);
}

class Card {
  constructor(name) {
    this.name = name;
    this.root = element("job").content.firstElementChild.cloneNode(true);
    this.part("h2").textContent = name;
    for (const button of this.root.querySelectorAll(".save")) button.onclick = () => this.save(button.value);
    element("jobs").append(this.root);
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  addLine(start, text) {
    const [time, line] = [document.createElement("time"), document.createElement("span")];
    [time.textContent, line.textContent, line.dir] = [clock(start), text.trim(), "auto"];
    this.part(".lines").append(time, line);
  }

  end(text, isError, results = {}) {
    this.results = results;
    say(this.part(".state"), text, isError);
    this.part("progress").hidden = this.part(".cancel").hidden = true;
    for (const button of this.root.querySelectorAll(".save")) button.hidden = !results[button.value];
  }

  save(form) {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([this.results[form]], {type: "text/plain;charset=utf-8"}));
    link.download = `${this.name.replace(/(?<=.)\.[^.]*$/, "")}.${form}`;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }
}

class Upload extends Card {
  constructor(file) {
    super(file.name);
    this.file = file;
    this.part(".cancel").onclick = () => this.cancel();
    this.part(".again").onclick = () => this.enqueue();
  }

  enqueue() {
    [this.language, this.heardUntil, this.request] = [element("language").value, 0, null];
    this.part(".lines").textContent = this.part(".notices").textContent = "";
    this.part("progress").hidden = this.part(".cancel").hidden = false;
    this.part(".again").hidden = true;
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
    this.end(text.replace(/^the audio: (.)/, (_, first) => `This file could not be read: ${first}`), isError);
    this.part(".again").hidden = false;
  }

  progress(text, share) {
    say(this.part(".state"), text);
    if (Number.isFinite(share)) this.part("progress").value = Math.min(share, 1);
    else this.part("progress").removeAttribute("value");
  }

  // With XMLHttpRequest, since fetch does not show an upload's progress.
  send() {
    if (this.file.size > largestUpload * 2 ** 20) {
      return this.fail(`This file is over the server's limit of ${largestUpload} MiB. Compress or split it.`);
    }
    const [request, body] = [this.request = new XMLHttpRequest(), new FormData()];
    for (const [name, value] of Object.entries({stream: "true", details: "true", language: this.language, file: this.file})) {
      body.append(name, value);
    }
    let [read, hasEnded] = [0, false];
    const takeEvents = () => {
      for (let end; request.status === 200 && (end = request.responseText.indexOf("\n\n", read)) >= 0; read = end + 2) {
        hasEnded = this.take(JSON.parse(request.responseText.slice(read + "data: ".length, end)));
      }
    };
    request.upload.onprogress = event => this.progress("Sending", event.loaded / event.total);
    request.upload.onload = () => this.progress("Transcribing", NaN);
    request.onprogress = takeEvents;
    request.onabort = () => this.fail("Cancelled.", false);
    request.onerror = () => this.fail(read ? "The connection was lost before the end." : `The file could not be sent. ${UNREACHABLE}`);
    request.onload = () => {
      takeEvents();
      if (request.status === 401) askForKey("This server needs an API key.");
      if (!hasEnded) this.fail(IN_PLAIN_WORDS[request.status] ?? messageIn(request.responseText));
    };
    request.open("POST", "v1/audio/transcriptions");
    if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
    request.send(body);
    return new Promise(resolve => request.onloadend = resolve);
  }

  // Returns whether it was the last event.
  take(event) {
    if (event.error) this.fail(event.error.message);
    else if (event.type === "transcript.text.done") this.finish(event);
    else if (event.type === "progress") {
      const done = Math.max(this.heardUntil, event.read - 150);  // the server reads ahead of its text
      this.progress(`Transcribing: ${clock(done)}${event.duration ? ` of ${clock(event.duration)}` : ""}`, done / event.duration);
    } else {
      this.addLine(event.start, event.delta);
      this.heardUntil = event.end;
    }
    return Boolean(event.error) || event.type === "transcript.text.done";
  }

  finish({text, srt, vtt, languages, notices = []}) {
    for (const {start, end, message} of notices) {
      const words = message.slice(message.indexOf(": ") + 2);
      this.part(".notices").appendChild(document.createElement("li")).append(`${[...new Set([start, end].map(clock))].join(" to ")}: ${words}`);
    }
    const spoken = languages.map(({code}) => languageName(code)).join(", ");
    const outcome = !text ? "No speech was found" : notices.length ? "Transcribed, with warnings" : "Done";
    this.end(`${outcome}.${text && spoken ? ` Language: ${spoken}.` : ""}`, false, text ? {txt: `${text}\n`, srt, vtt} : {});
  }
}

class Dictation extends Card {
  finals = [];

  constructor() {
    super(`Microphone, ${new Date().toTimeString().slice(0, 5).replace(":", "h")}`);
    this.part("progress").hidden = this.part(".cancel").hidden = true;
  }

  async start() {
    const button = element("microphone");
    const onEnd = trouble => {
      [button.textContent, button.disabled, button.onclick] = ["Use the microphone", false, dictate];
      this.part(".provisional").textContent = "";
      const text = this.finals.map(each => `${each.text}\n`).join("");
      this.end(trouble ?? (text ? "Done." : "No speech was found."), Boolean(trouble), text ? {txt: text} : {});
    };
    const onWarning = text => this.part(".notices").appendChild(document.createElement("li")).append(text);
    button.disabled = true;
    try {
      const stop = await record({key, language: element("language").value, onCaption: each => this.show(each), onWarning, onEnd});
      [button.textContent, button.disabled, button.onclick] = ["Stop", false, () => { button.disabled = true; stop(); }];
      say(this.part(".state"), "Listening");
    } catch (error) {
      onEnd(error.message);
    }
  }

  show(caption) {
    this.part(".provisional").textContent = caption.final ? "" : caption.text;
    if (!caption.final || !caption.text) return;
    this.finals.push(caption);
    this.addLine(caption.start, caption.text);
    this.part(".lines").scrollTop = this.part(".lines").scrollHeight;
  }
}

function dictate() {
  new Dictation().start();
}

function messageIn(body) {
  try {
    return JSON.parse(body).error.message;
  } catch {
    return "The server stopped before the end.";
  }
}

async function work() {
  if (isWorking) return;
  isWorking = true;
  while (waiting.length) await waiting.shift().send();
  isWorking = false;
}

function add(files) {
  if (!element("controls").hidden) for (const file of files) new Upload(file).enqueue();
}

element("unlock").addEventListener("submit", event => {
  event.preventDefault();
  key = element("key").value.trim();
  connect();
});
element("microphone").onclick = dictate;
element("file").addEventListener("change", event => {
  add([...event.target.files]);
  event.target.value = "";
});
addEventListener("dragover", event => { event.preventDefault(); element("drop").classList.add("over"); });
addEventListener("dragleave", () => element("drop").classList.remove("over"));
addEventListener("drop", event => {
  event.preventDefault();
  element("drop").classList.remove("over");
  add(event.dataTransfer.files);
});
addEventListener("beforeunload", event => { if (isWorking) event.preventDefault(); });
connect();
