const { header, lines, name } = JSON.parse(document.getElementById("answers").textContent);
const cases = [...document.querySelectorAll(".case")];
const said = cases.map(() => "");
const saveButton = document.getElementById("save");
let current = 0;
let unsaved = false;

function mark(index) {
  current = Math.max(0, Math.min(index, cases.length - 1));
  cases.forEach((each, place) => each.classList.toggle("current", place === current));
}

function moveTo(index) {
  mark(index);
  cases[current].focus({ preventScroll: true });
  cases[current].scrollIntoView({ block: "nearest" });
}

function answer(index, value) {
  said[index] = value;
  for (const button of cases[index].querySelectorAll("[aria-pressed]")) {
    button.setAttribute("aria-pressed", button.value === value);
  }
  const count = said.filter(Boolean).length;
  document.getElementById("count").textContent = `${count} answered`;
  saveButton.disabled = !count;
  unsaved = count > 0;
}

function answerAndGoOn(value) {
  answer(current, value);
  moveTo(current + 1);
}

function save() {
  const rows = said.flatMap((value, index) => (value ? [`${lines[index]},${value}`] : []));
  const file = new Blob([[header, ...rows, ""].join("\n")], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name }).click();
  unsaved = false;
}

const keys = {
  y: () => answerAndGoOn("1"),
  n: () => answerAndGoOn("0"),
  c: () => answerAndGoOn(""),
  j: () => moveTo(current + 1),
  k: () => moveTo(current - 1),
  p: () => cases[current].querySelector("audio")?.play(),
  s: () => saveButton.click(),
};

document.addEventListener("keydown", (event) => {
  const plain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat);
  if (plain && cases.length) keys[event.key.toLowerCase()]?.();
});
cases.forEach((each, index) => {
  each.addEventListener("focusin", () => mark(index));
  for (const button of each.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      answer(index, button.value);
      mark(index + 1);
    });
  }
});
saveButton.addEventListener("click", save);
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
mark(0);
