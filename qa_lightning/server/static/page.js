// Text from documents, readers and the user enters the page only as text nodes, never as HTML.
"use strict";

const CANNOT_DECLINE =
  "This reader can't decline: it answers even where the text doesn't, " +
  "and its score is not the chance of being right.";

const byId = (id) => document.getElementById(id);
let declines = new Map();
let latest = 0; // the number of the last question, so that a slow earlier reply is dropped

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const note = (text) => element("p", { className: "note" }, text);

function tell(text, isError = false) {
  byId("status").textContent = text;
  byId("status").classList.toggle("error", isError);
}

async function call(path, body) {
  const headers = { "Content-Type": "application/json" };
  const token = byId("token").value.trim();
  if (token) headers.Authorization = `Bearer ${token}`;
  const request = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(path, { headers, ...request }).catch(() => {
    throw new Error("The server can't be reached.");
  });
  if (response.status === 401) {
    byId("unlock").hidden = false;
    byId("ask").hidden = true;
    byId("token").focus();
    throw new Error(token ? "That is not this server's token." : "");
  }
  const reply = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

function showSource() {
  byId("pasting").hidden = !byId("from-passage").checked;
  byId("passage").required = byId("from-passage").checked;
}

function showDocuments({ documents, problems }) {
  const counted = (count) => `${count.toLocaleString("en")} document${count === 1 ? "" : "s"}`;
  const causes = Object.entries(problems).map(([name, why]) => element("li", {}, `${name}: ${why}.`));
  byId("count").textContent = `The ${counted(documents ?? 0)}`;
  byId("problems").hidden = !causes.length;
  byId("problems").firstChild.textContent = `${counted(causes.length)} could not be read in full`;
  byId("problems").lastChild.replaceChildren(...causes);
}

async function start() {
  const info = await call("api/info");
  declines = new Map(info.readers.map((reader) => [reader.name, reader.declines]));
  const choices = info.readers.map(({ name }) =>
    element("label", {}, element("input", { type: "checkbox", checked: true, value: name }), ` ${name}`),
  );
  byId("readers").replaceChildren(byId("readers").firstChild, ...choices);
  byId("readers").hidden = choices.length < 2;
  byId("sources").hidden = info.documents === null;
  byId("from-passage").checked ||= info.documents === null;
  showDocuments(info);
  showSource();
  tell("");
  byId("unlock").hidden = true;
  byId("ask").hidden = false;
  byId(info.documents === null ? "passage" : "question").focus();
}

function answerParts(found) {
  const source = [found.document, found.page && `page ${found.page}`, `score ${found.score.toFixed(2)}`];
  const marked = element("mark", {}, found.answer);
  return [
    element("h3", { dir: "auto" }, found.answer),
    note(source.filter(Boolean).join(" · ")),
    element("blockquote", { dir: "auto" }, found.before, marked, found.after),
  ];
}

function column(result) {
  const parts = result.answers.flatMap(answerParts);
  if (!parts.length) parts.push(element("h3", {}, "Not found"));
  else if (!declines.get(result.reader)) parts.push(note(CANNOT_DECLINE));
  if (result.note) parts.push(note(result.note));
  return element("section", {}, element("h2", {}, result.reader), ...parts);
}

async function ask() {
  const number = ++latest;
  const readers = [...byId("readers").querySelectorAll(":checked")].map((box) => box.value);
  byId("results").replaceChildren();
  if (!readers.length) throw new Error("Choose at least one reader.");
  tell("Reading…");
  const { results } = await call("api/ask", {
    question: byId("question").value,
    passage: byId("from-passage").checked ? byId("passage").value : null,
    readers,
    top_k: Number(byId("top-k").value),
    always_answer: byId("always").checked,
  });
  if (number !== latest) return;
  byId("results").replaceChildren(...results.map(column));
  tell("");
  showDocuments(await call("api/info"));
}

const reporting = (work) => (event) => {
  event?.preventDefault();
  work().catch((error) => tell(error.message, true));
};

byId("unlock").addEventListener("submit", reporting(start));
byId("ask").addEventListener("submit", reporting(ask));
byId("sources").addEventListener("change", showSource);
reporting(start)();
