// One file or one dictation on the page, with its text, its notices and its buttons.
export const element = id => document.getElementById(id);
export const UNREACHABLE = "The server cannot be reached. Check that it is running, and your connection.";

export function say(target, text, isError = false) {
  target.textContent = text;
  target.classList.toggle("error", isError);
}

export function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, seconds / 60 % 60, seconds % 60].map(Math.floor);
  const two = number => String(number).padStart(2, "0");
  return hours ? `${hours}:${two(minutes)}:${two(rest)}` : `${minutes}:${two(rest)}`;
}

export function languageName(code) {
  try {
    return new Intl.DisplayNames(["en"], {type: "language"}).of(code);
  } catch {
    return code;  // a fine-tune's own tag
  }
}

// The first click often puts another button under the pointer, which the second of a double click must not press.
export function onSingleClick(button, action) {
  button.onclick = event => {
    if (event.detail < 2) action();
  };
}

// New cards go above the old ones, next to the controls.
export function showCards(cards) {
  element("jobs").prepend(...cards.map(card => card.root));
  cards[0]?.bringIntoView();
}

export class Card {
  results = {};  // what can be saved, by its file's suffix

  constructor(name) {
    this.name = name;
    this.root = element("job").content.firstElementChild.cloneNode(true);
    this.part("h2").textContent = name;
    for (const button of this.root.querySelectorAll(".save")) onSingleClick(button, () => this.save(button.value));
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  bringIntoView() {
    this.root.scrollIntoView({block: "nearest"});
  }

  addLine(start, text) {
    const time = document.createElement("time");
    time.textContent = clock(start);
    const line = document.createElement("span");
    line.textContent = text.trim();
    line.dir = "auto";
    this.part(".lines").append(time, line);
  }

  addSpeaker(name) {
    const heading = document.createElement("strong");
    heading.className = "speaker";
    heading.textContent = `Speaker ${name}`;
    this.part(".lines").append(heading);
  }

  addNotice(text) {
    const item = document.createElement("li");
    item.textContent = text;
    this.part(".notices").append(item);
  }

  offerToSave(results) {
    this.results = results;
    for (const button of this.root.querySelectorAll(".save")) button.hidden = !results[button.value];
  }

  end(text, isError) {
    const cancelHadFocus = document.activeElement === this.part(".cancel");
    say(this.part(".state"), text, isError);
    this.part("progress").hidden = true;
    this.part(".cancel").hidden = true;
    if (cancelHadFocus) this.root.focus({preventScroll: true});
    if (isError) this.bringIntoView();
  }

  save(form) {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([this.results[form]], {type: "text/plain;charset=utf-8"}));
    link.download = `${this.name.replace(/(?<=.)\.[^.]*$/, "")}.${form}`;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }
}
