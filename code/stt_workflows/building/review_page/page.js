// Shows one question at a time. The next one does not wait for the server, which gets the answers in their order.

const element = (id) => document.getElementById(id);
const waiting = [];
const answered = [];
let saving = Promise.resolve();
let shownSince = 0;
// A key that bounces must not answer a question that nobody has seen.
const SHORTEST_LOOK_MS = 150;

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The review has been ended in the terminal. Start it again, and load this page anew.");
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

function complain(error) {
  element("problem").textContent = error.message;
}

function showState(state) {
  Object.assign(element("progress"), { max: state.places, value: state.answered });
  element("count").textContent = `${state.answered} of ${state.places} places answered. Those that matter most come first.`;
  element("answer").textContent = state.answer;
  element("figures").textContent = state.figures;
  element("verdict").dataset.status = state.status;
  element("verdict").hidden = false;
  const known = new Set([...waiting, ...answered].map((question) => question.id));
  const wasEmpty = !waiting.length;
  waiting.push(...state.questions.filter((question) => !known.has(question.id)));
  if (wasEmpty) showQuestion();
}

function showQuestion() {
  const [question] = waiting;
  element("question").hidden = !question;
  element("done").hidden = Boolean(question);
  element("typing").hidden = true;
  element("back").disabled = !answered.length;
  element("player").pause();
  if (!question) return;
  shownSince = performance.now();
  element("question").dataset.id = question.id;
  element("where").textContent = question.where;
  ["first", "second"].forEach((id, index) => {
    const mark = document.createElement("mark");
    mark.textContent = question.versions[index];
    element(id).lastElementChild.replaceChildren(`${question.before} `, mark, ` ${question.after}`);
  });
  play(false);
}

async function play(withMore) {
  const [question] = waiting;
  if (!question) return;
  try {
    const clip = await (await ask(`clips/${question.id}.wav${withMore ? "?more" : ""}`)).blob();
    if (question !== waiting[0]) return;
    const player = element("player");
    URL.revokeObjectURL(player.src);
    player.src = URL.createObjectURL(clip);
    await player.play();
  } catch (error) {
    // A browser plays nothing before the first key or click, and a new clip interrupts the last one.
    if (!["NotAllowedError", "AbortError"].includes(error.name)) complain(error);
  }
}

function give(choice, typed = "") {
  if (!waiting.length || performance.now() - shownSince < SHORTEST_LOOK_MS) return;
  const question = waiting.shift();
  answered.push(question);
  showQuestion();
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ id: question.id, choice, typed }),
    keepalive: true,
  };
  saving = saving
    .then(async () => {
      showState(await (await ask("answers", request)).json());
      element("problem").textContent = "";
    })
    .catch((error) => askAgain(question, error));
}

function askAgain(question, error) {
  complain(error);
  if (!answered.includes(question)) return;
  answered.splice(answered.indexOf(question), 1);
  waiting.unshift(question);
  showQuestion();
}

function startTyping() {
  const [question] = waiting;
  if (!question) return;
  const before = question.before ? `${question.before} ` : "";
  const field = element("typed");
  element("typing").hidden = false;
  field.value = `${before}${question.versions[0]} ${question.after}`;
  field.focus();
  field.setSelectionRange(before.length, before.length + question.versions[0].length);
}

function goBack() {
  if (!answered.length) return;
  waiting.unshift(answered.pop());
  showQuestion();
}

const ACTIONS = {
  play: () => play(false),
  more: () => play(true),
  first: () => give("first"),
  second: () => give("second"),
  neither: startTyping,
  unsure: () => give("unsure"),
  back: goBack,
};
const KEYS = { " ": "play", m: "more", 1: "first", 2: "second", 3: "neither", 4: "unsure", arrowleft: "back" };

for (const [id, action] of Object.entries(ACTIONS)) element(id).addEventListener("click", action);

element("typing").addEventListener("submit", (event) => {
  event.preventDefault();
  give("neither", element("typed").value);
});

element("typed").addEventListener("keydown", (event) => {
  event.stopPropagation();
  if (event.isComposing) return;
  if (event.key === "Escape") element("typing").hidden = true;
  if (event.key !== "Enter") return;
  event.preventDefault();
  element("typing").requestSubmit();
});

function actionFor(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return undefined;
  // By its position too, since some layouts have the digits only with Shift.
  return ACTIONS[KEYS[event.key.toLowerCase()] ?? KEYS[event.code.replace("Digit", "")]];
}

document.addEventListener("keydown", (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
});

// Firefox would also take Space as a click on the button that has the focus.
document.addEventListener("keyup", (event) => {
  if (event.key === " " && event.target !== element("typed")) event.preventDefault();
});

ask("state").then(async (response) => showState(await response.json())).catch(complain);
