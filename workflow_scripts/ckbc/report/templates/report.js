const PAGE = 15;

// ---- Searching

const form = document.querySelector(".search");
const sets = [...document.querySelectorAll(".searched")].map((box) => ({
  box,
  rows: [...box.querySelectorAll("tbody tr")],
  most: PAGE,
}));

function search() {
  const words = form.elements.subject.value.trim().toLowerCase();
  const relation = form.elements.relation.value;
  const counts = new Map();
  for (const { box, rows, most } of sets) {
    let found = 0;
    for (const row of rows) {
      const named = row.querySelector("span").textContent.toLowerCase().includes(words);
      for (const key of named ? ["", row.dataset.relation] : []) {
        counts.set(key, (counts.get(key) ?? 0) + 1);
      }
      row.hidden = !(named && ["", row.dataset.relation].includes(relation) && ++found <= most);
    }
    box.querySelector("output").value = found.toLocaleString("en");
    box.querySelector("table").hidden = !found;
    box.querySelector("button").hidden = found <= most;
  }
  for (const option of form.elements.relation.options) {
    option.text = `${option.dataset.name} (${(counts.get(option.value) ?? 0).toLocaleString("en")})`;
  }
}

if (form) {
  form.addEventListener("input", search);
  form.addEventListener("submit", (event) => event.preventDefault());
  for (const set of sets) {
    set.box.querySelector("button").addEventListener("click", () => {
      set.most *= 4;
      search();
    });
  }
  search();
}

// ---- Records

// A record that was opened from this page goes back to where it was opened. A pasted one has no
// such place, and follows its link to the first number that rests on it.
addEventListener("hashchange", () => {
  if (document.querySelector(".record:target")) history.replaceState("opened here", "");
});

function close(record) {
  if (history.state) history.back();
  else location.assign(record.querySelector(".back").href);
}

addEventListener("click", (event) => {
  if (!event.target.matches(".back, .record")) return;
  event.preventDefault();
  close(event.target.closest(".record"));
});

addEventListener("keydown", (event) => {
  const record = document.querySelector(".record:target");
  if (record && event.key === "Escape") close(record);
});
