// Dictated text exists nowhere else, so the tab keeps it through a reload until it is saved.
import {Card, element, onSingleClick, say, showCards} from "./card.js";
import {Recording} from "./microphone.js";

const STORED = "unsaved dictations";
const unsaved = new Set();
let current = null;

export function isDictating() {
  return current !== null;
}

export function hasUnsavedDictation() {
  return unsaved.size > 0;
}

export function toggleDictation(server) {
  if (current) return current.stop();
  current = new Dictation(`Microphone, ${new Date().toTimeString().slice(0, 5).replace(":", "h")}`);
  showCards([current]);
  current.start(server);
}

export function restoreDictations() {
  for (const {name, finals} of storage(tab => JSON.parse(tab.getItem(STORED))) ?? []) {
    const card = new Dictation(name);
    for (const caption of finals) card.addFinal(caption);
    card.end("This text is from before the page was reloaded.", false);
    showCards([card]);
  }
}

function storeDictations() {
  const kept = [...unsaved].map(({name, finals}) => ({name, finals}));
  storage(tab => tab.setItem(STORED, JSON.stringify(kept)));
}

// A browser may be set to refuse all storage. The question before leaving the page then has to do.
function storage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

class Dictation extends Card {
  finals = [];

  start(server) {
    element("microphone").textContent = "Stop";
    this.part("progress").hidden = true;
    this.part(".cancel").textContent = "Stop";
    onSingleClick(this.part(".cancel"), () => this.stop());
    say(this.part(".state"), "Starting");
    this.recording = new Recording({
      onListening: () => say(this.part(".state"), "Listening"),
      onCaption: caption => this.show(caption),
      onWarning: text => this.addNotice(text),
      onFinishing: () => this.awaitLastWords(),
      onEnd: trouble => this.finish(trouble),
    });
    this.recording.start(server.key, element("language").value);
  }

  stop() {
    this.recording.stop();
  }

  awaitLastWords() {
    this.freeTheMicrophoneButton();
    say(this.part(".state"), "The microphone is off. Waiting for the server to write the last words.");
    this.part(".cancel").textContent = "Stop waiting";
    onSingleClick(this.part(".cancel"), () => this.recording.end("The last words may be missing: the server had not answered."));
  }

  finish(trouble) {
    this.freeTheMicrophoneButton();
    if (trouble && this.provisional) this.addFinal(this.provisional);  // it is the best that there will be
    this.part(".provisional").textContent = "";
    this.end(trouble ?? (this.finals.length ? "Done." : "No speech was found."), Boolean(trouble));
  }

  freeTheMicrophoneButton() {
    if (current !== this) return;
    current = null;
    element("microphone").textContent = "Use the microphone";
  }

  show(caption) {
    const {top, bottom} = this.part(".provisional").getBoundingClientRect();
    const isBeingWatched = bottom >= 0 && top <= innerHeight;
    this.provisional = caption.final ? null : caption;
    this.part(".provisional").textContent = this.provisional?.text ?? "";
    if (caption.final && caption.text) this.addFinal(caption);
    if (isBeingWatched) this.bringIntoView();
  }

  addFinal({start, text}) {
    this.finals.push({start, text});
    this.addLine(start, text);
    this.part(".lines").scrollTop = this.part(".lines").scrollHeight;
    this.offerToSave({txt: this.finals.map(each => `${each.text}\n`).join("")});
    unsaved.add(this);
    storeDictations();
  }

  save(form) {
    super.save(form);
    unsaved.delete(this);
    storeDictations();
  }
}
