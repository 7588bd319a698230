const PAGE = 15;

// ---- Sections

// On a phone the sections start closed, and so are a list of themselves.
if (matchMedia("(max-width: 44rem)").matches) {
  for (const section of document.querySelectorAll("details.section")) section.open = false;
}

function reveal(address) {
  const target = document.getElementById(decodeURIComponent(address.slice(1)));
  const section = target?.closest("details.section");
  if (!section || section.open) return;
  section.open = true;
  target.scrollIntoView();
}

addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);

// ---- Searching

const form = document.querySelector(".search");
const MEMORY = `ckbc search in ${location.pathname}`;

// The page shows a run of spaces as one, and an accent alike however it is stored.
const plain = (text) => text.normalize().toLowerCase().replaceAll("’", "'").replace(/\s+/g, " ").trim();
const words = (text) => ` ${text.replace(/[^\p{L}\p{M}\p{N}]+/gu, " ").trim()} `;

const sets = [...document.querySelectorAll(".searched")].map((box) => ({
  box,
  rows: [...box.querySelectorAll("tbody tr")].map((row) => ({
    row,
    subject: plain(row.querySelector("span").textContent),
    query: plain(row.cells[0].textContent),
  })),
  most: PAGE,
}));

// Lower is better: the very subject, whole words of it, a part of it. Infinity is no match.
function rank({ subject, query }, text) {
  if (!text || text === subject || text === query) return 0;
  if (!(text.includes(",") ? query : subject).includes(text)) return Infinity;
  return words(query).includes(words(text)) ? 1 : 2;
}

function search() {
  const text = plain(form.elements.subject.value);
  const relation = form.elements.relation.value;
  const counts = new Map();
  for (const { box, rows, most } of sets) {
    const found = [[], [], []];
    for (const entry of rows) {
      const { row } = entry;
      const alike = found[rank(entry, text)];
      row.hidden = true;
      for (const key of alike ? ["", row.dataset.relation] : []) {
        counts.set(key, (counts.get(key) ?? 0) + 1);
      }
      if (["", row.dataset.relation].includes(relation)) alike?.push(row);
    }
    const ranked = found.flat();
    const shown = ranked.slice(0, most);
    for (const row of shown) row.hidden = false;
    box.querySelector("tbody").prepend(...shown);
    box.querySelector("output").value = ranked.length.toLocaleString("en");
    box.querySelector("table").hidden = !ranked.length;
    box.querySelector("button").hidden = ranked.length <= most;
  }
  for (const option of form.elements.relation.options) {
    option.text = `${option.dataset.name} (${(counts.get(option.value) ?? 0).toLocaleString("en")})`;
  }
}

// A browser can forbid storage. The search then works, and is only not remembered.
function remember() {
  const state = [form.elements.subject.value, form.elements.relation.value, sets.map((set) => set.most)];
  try {
    sessionStorage.setItem(MEMORY, JSON.stringify(state));
  } catch {}
}

function recall() {
  try {
    const [subject, relation, most] = JSON.parse(sessionStorage.getItem(MEMORY));
    form.elements.subject.value = subject;
    form.elements.relation.value = relation;
    if (!form.elements.relation.value) form.elements.relation.value = "";
    sets.forEach((set, place) => (set.most = most[place] ?? PAGE));
  } catch {}
}

if (form) {
  const update = () => {
    search();
    remember();
  };
  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  for (const set of sets) {
    set.box.querySelector("button").addEventListener("click", () => {
      set.most *= 4;
      update();
    });
  }
  recall();
  search();
}

// ---- Records

// A record that a click opened goes back to where that was. A pasted one has no such place, even
// after a return to it, and follows its link to the first number that rests on it.
let clicked = null;

addEventListener("hashchange", () => {
  if (clicked === location.hash && document.querySelector(".record:target")) {
    history.replaceState("opened by a click", "");
  }
  clicked = null;
});

function close(record) {
  if (history.state) history.back();
  else location.replace(record.querySelector(".back").href);
}

addEventListener("click", (event) => {
  if (event.target.matches(".back, .record")) {
    event.preventDefault();
    close(event.target.closest(".record"));
  } else if (event.target.closest("a")) {
    clicked = event.target.closest("a").hash;
    reveal(clicked);
  }
});

addEventListener("keydown", (event) => {
  const record = document.querySelector(".record:target");
  if (record && event.key === "Escape") close(record);
});
