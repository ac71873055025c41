// The page's controls: the key, the language, the speakers, the microphone, and files that are chosen or dropped.
import {Card, UNREACHABLE, element, languageName, onSingleClick, say, showCards} from "./card.js";
import {hasUnsavedDictation, isDictating, restoreDictations, toggleDictation} from "./dictation.js";
import {Upload, isUploading} from "./upload.js";

const server = {key: "", model: null, askForKey};

function askForKey() {
  element("unlock").hidden = false;
  element("key").focus();
  say(element("status"), server.key ? "That key is not right. Try again." : "This server needs an API key.", Boolean(server.key));
}

async function connect() {
  if (/[^ -~]/.test(server.key)) return askForKey();
  try {
    const response = await fetch("v1/models", {headers: server.key ? {Authorization: `Bearer ${server.key}`} : {}});
    if (response.status === 401) return askForKey();
    [server.model] = (await response.json()).data;
  } catch {
    return say(element("status"), UNREACHABLE, true);
  }
  const select = element("language");
  if (select.length === 1) {
    const options = server.model.languages.map(code => new Option(languageName(code), code));
    select.append(...options.sort((one, other) => one.text.localeCompare(other.text)));
  }
  select.parentElement.hidden = server.model.languages.length < 2;
  element("speakers").parentElement.hidden = !server.model.labels_speakers;
  if (!server.model.labels_speakers) element("speakers").value = "";  // a browser restores an earlier choice
  element("unlock").hidden = true;
  element("controls").hidden = false;
  say(element("status"), `With ${server.model.id}`);
}

function upload(files) {
  const cards = files.map(file => new Upload(file, server));
  showCards(cards);
  for (const card of cards) card.enqueue();
}

// As `transcribe` takes them from a folder: at any depth, by their suffix, and without hidden ones.
async function recordingsIn(folder) {
  const reader = folder.createReader();
  const entries = [];
  while (true) {
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!some.length) break;
    entries.push(...some.filter(entry => !entry.name.startsWith(".")));
  }
  const files = [];
  for (const entry of entries.sort((one, other) => one.name.localeCompare(other.name))) {
    const isAudio = server.model.audio_suffixes.some(suffix => entry.name.toLowerCase().endsWith(suffix));
    if (entry.isDirectory) files.push(...await recordingsIn(entry));
    else if (isAudio) files.push(await new Promise((resolve, reject) => entry.file(resolve, reject)));
  }
  return files;
}

async function uploadFolder(folder) {
  const files = await recordingsIn(folder).catch(() => null);
  if (files?.length) return upload(files);
  const card = new Card(folder.name);
  showCards([card]);
  card.end(files ? "This folder holds no audio or video files." : "This folder cannot be read. Drop its files instead.", true);
}

function takeDropped(items) {
  const files = [];
  for (const item of items) {
    const entry = item.webkitGetAsEntry();
    if (entry?.isDirectory) uploadFolder(entry);
    else if (item.kind === "file") files.push(item.getAsFile());
  }
  upload(files);
}

element("unlock").addEventListener("submit", event => {
  event.preventDefault();
  server.key = element("key").value.trim();
  connect();
});
onSingleClick(element("microphone"), () => toggleDictation(server));
element("file").addEventListener("change", event => {
  upload([...event.target.files]);
  event.target.value = "";
});
addEventListener("dragover", event => {
  event.preventDefault();
  element("drop").classList.add("over");
});
addEventListener("dragleave", () => element("drop").classList.remove("over"));
addEventListener("drop", event => {
  event.preventDefault();
  element("drop").classList.remove("over");
  if (server.model) takeDropped(event.dataTransfer.items);
});
addEventListener("beforeunload", event => {
  if (isUploading() || isDictating() || hasUnsavedDictation()) event.preventDefault();
});
restoreDictations();
connect();
