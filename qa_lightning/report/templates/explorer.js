// Filters the questions of the page's data, and draws one screenful of them at a time.
// Users' text reaches the page only as text nodes, never as markup.
"use strict";
const { outcomes, testSets } = JSON.parse(document.getElementById("data").textContent);
const PAGE_SIZE = 20;
const CONTEXT = 1000; // characters shown on each side of a mark, in a long passage
const CORRECT = 0;
const byId = (id) => document.getElementById(id);
let testSet, filters, matches, first;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Offsets count Unicode characters, as Python does, and not JavaScript's UTF-16 units.
function slicer(passage) {
  if (!/[\ud800-\udbff]/.test(passage)) return (start, end) => passage.slice(start, end);
  const characters = Array.from(passage);
  return (start, end) => characters.slice(start, end).join("");
}

function questionAt(index) {
  const [id, question, passage, references, spans] = testSet.questions[index];
  const slice = (testSet.slicers[passage] ??= slicer(testSet.passages[passage]));
  const answers = testSet.answers.map((own) => {
    const [outcome, f1, span, text] = own[index];
    return { outcome, f1, span, text: text ?? slice(...span) };
  });
  return { id, question, references, spans, answers, slice };
}

// Filtering

function chooser(id, title, anything, names) {
  const select = element("select", "", new Option(anything, ""));
  select.id = id;
  names.forEach((name, value) => select.add(new Option(name, value)));
  byId("filters").append(element("label", "", title, select));
  return () => (select.value === "" ? null : Number(select.value));
}

function chooseTestSet() {
  const chosen = byId("test-set").value;
  for (const part of document.querySelectorAll("[data-test-set]")) {
    part.hidden = part.dataset.testSet !== chosen;
  }
  testSet = testSets[chosen];
  testSet.slicers ??= [];
  byId("filters").replaceChildren();
  filters = {
    system: chooser("system", "System", "any", testSet.systems),
    outcome: chooser("outcome", "Its outcome", "any", [...outcomes, "any mistake"]),
    correctFor: chooser("correct-for", "Correct for", "any or none", testSet.systems),
    groups: testSet.groupings.map(([title, names], n) => chooser(`group-${n}`, title, "any", names)),
  };
  filter();
}

// Returns a test of whether a question holds every word that was typed.
function search(typed) {
  const words = typed.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return () => true;
  testSet.lowerPassages ??= testSet.passages.map((passage) => passage.toLowerCase());
  testSet.lowerQuestions ??= testSet.questions.map(([id, question, , references], index) => {
    const answersOutsidePassage = testSet.answers.map((own) => own[index][3]);
    return [id, question, ...references, ...answersOutsidePassage].join(" ").toLowerCase();
  });
  const inPassage = words.map((word) => testSet.lowerPassages.map((text) => text.includes(word)));
  return (index) =>
    words.every(
      (word, n) =>
        inPassage[n][testSet.questions[index][2]] || testSet.lowerQuestions[index].includes(word),
    );
}

function filter() {
  const [system, outcome, correctFor] = [filters.system(), filters.outcome(), filters.correctFor()];
  const systems = system === null ? testSet.answers : [testSet.answers[system]];
  const fits = (own) => (outcome === outcomes.length ? own !== CORRECT : own === outcome);
  const tests = [search(byId("search").value)];
  if (outcome !== null) tests.push((index) => systems.some((own) => fits(own[index][0])));
  if (correctFor !== null) tests.push((index) => testSet.answers[correctFor][index][0] === CORRECT);
  testSet.groupings.forEach(([, , members], n) => {
    const group = filters.groups[n]();
    if (group !== null) tests.push((index) => members[index] === group);
  });
  matches = [...testSet.questions.keys()].filter((index) => tests.every((test) => test(index)));
  showFrom(0);
}

// Drawing

function unmarked(text) {
  if (text.length <= 3 * CONTEXT) return [text];
  const middle = text.slice(CONTEXT, -CONTEXT);
  const gap = element("button", "gap", `show ${middle.length.toLocaleString("en")} more characters`);
  gap.onclick = () => gap.replaceWith(middle);
  return [text.slice(0, CONTEXT), gap, text.slice(-CONTEXT)];
}

// The passage is cut wherever a mark begins or ends, so marks may overlap in any way.
function markedPassage({ spans, answers, slice }) {
  const ends = [...spans, ...answers.map(({ span }) => span ?? [])].flat();
  const cuts = [...new Set([0, ...ends, Infinity])].sort((a, b) => a - b);
  const systemsWhere = (test) => [...answers.keys()].filter((n) => answers[n].span && test(answers[n].span));
  const passage = element("p", "passage");
  cuts.slice(1).forEach((end, n) => {
    const covers = (span) => span[0] <= cuts[n] && end <= span[1];
    const systems = systemsWhere(covers);
    const styles = [spans.some(covers) && "reference", systems.length && "answer"].filter(Boolean);
    if (!styles.length) return passage.append(...unmarked(slice(cuts[n], end)));
    const mark = element("mark", styles.join(" "), slice(cuts[n], end));
    mark.dataset.systems = systems.join(" ");
    passage.append(mark);
    const ending = systemsWhere((span) => span[1] === end).map((system) => system + 1);
    if (ending.length) passage.append(element("sup", "", ending.join(",")));
  });
  return passage;
}

function answerRow({ outcome, f1, text }, system, passage) {
  const verdict = outcome === CORRECT ? outcomes[outcome] : `${outcomes[outcome]}, F1 ${f1}`;
  const badge = element("span", outcome === CORRECT ? "outcome correct" : "outcome", verdict);
  const label = element("dt", "", `${system + 1}. ${testSet.systems[system]}`);
  const row = element("div", "", label, element("dd", "", text || "–", badge));
  const point = (on) => {
    passage.classList.toggle("pointing", on);
    for (const mark of passage.querySelectorAll(`[data-systems~="${system}"]`)) {
      mark.classList.toggle("pointed", on);
    }
  };
  row.onpointerenter = () => point(true);
  row.onpointerleave = () => point(false);
  return row;
}

function card(index) {
  const item = questionAt(index);
  const passage = markedPassage(item);
  const references = element("b", "", item.references.join(" / ") || "no answer");
  const rows = element("dl", "", element("dt", "", "Reference"), element("dd", "", references));
  rows.append(...item.answers.map((answer, system) => answerRow(answer, system, passage)));
  const heading = element("h4", "", item.question);
  return element("article", "case", element("small", "", item.id), heading, passage, rows);
}

function showFrom(place) {
  first = place;
  const shown = matches.slice(first, first + PAGE_SIZE);
  const range = matches.length > PAGE_SIZE ? `; showing ${first + 1} to ${first + shown.length}` : "";
  const [found, all] = [matches, testSet.questions].map((list) => list.length.toLocaleString("en"));
  byId("count").textContent = `${found} of ${all} questions${range}`;
  byId("list").replaceChildren(...shown.map(card));
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= matches.length;
}

byId("test-set").onchange = chooseTestSet;
byId("filters").onchange = byId("search").oninput = filter;
byId("previous").onclick = () => showFrom(first - PAGE_SIZE);
byId("next").onclick = () => showFrom(first + PAGE_SIZE);
chooseTestSet();
