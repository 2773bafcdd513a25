"use strict";
// Names of files reach the page only as text nodes and properties, never as markup.
const byId = (id) => document.getElementById(id);
const review = JSON.parse(byId("review").textContent);
const video = document.querySelector("video");

const ROWS_AT_ONCE = 200;
const LONGEST_TTC = 6; // seconds, that a curve shows
// From the most urgent. A kind that is not named here is a fault.
const GROUPS = { warning: "Warnings", "near-miss": "Near misses", fault: "Faults", motion: "Log not used", person: "People" };
const NAMES = {
  warning: "Warning", "near-miss": "Near miss", person: "Person", motion: "Log not used",
  frozen: "Frozen", blind: "Blind", clock: "Bad clock",
};
const RATED = review.warns ? "warning" : "person"; // the kind whose needless ones are false

// Words and numbers

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const whole = (count) => count.toLocaleString("en");
const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;
const figure = (value) => (value >= 100 ? whole(Math.round(value)) : value ? value.toPrecision(value < 1 ? 2 : 3) : "0");
const hours = (value) => (value < 1 ? value.toFixed(value < 0.1 ? 4 : 3) : figure(value));
const measure = (value, unit) => (value === null ? "" : `${value.toFixed(1)} ${unit}`);

function clock(seconds) {
  const tenths = Math.round(10 * Math.max(seconds, 0));
  const minutes = Math.floor(tenths / 600);
  const start = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
  return `${start}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function length(seconds) {
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(0)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

// The events

function urgency(event) {
  const group = Object.keys(GROUPS).indexOf(event.group);
  if (event.group === "warning") return [group, event.least_ttc ?? Infinity, event.ttc ?? Infinity];
  if (event.group === "near-miss") return [group, event.clearance, event.least_ttc];
  return [group, event.start - event.end, 0];
}

function byUrgency(one, other) {
  const [first, second] = [urgency(one), urgency(other)];
  return first[0] - second[0] || first[1] - second[1] || first[2] - second[2] || 0;
}

review.drives.forEach((drive, order) => {
  drive.order = order;
  for (const event of drive.moments) Object.assign(event, { drive, group: event.kind in GROUPS ? event.kind : "fault", mark: "" });
});
const events = review.drives.flatMap((drive) => drive.moments).sort(byUrgency);
events.forEach((event, rank) => (event.rank = rank));

// Marks. One belongs to a person and a time, so that it still applies when another setting moves the warning a little.

function isAbout(mark, event) {
  return mark.kind === event.kind && mark.track === event.track && mark.start <= event.end && event.start <= mark.end;
}

function storedMarks(drive) {
  try {
    return JSON.parse(localStorage.getItem(`peddet-review-${drive.id}`)) ?? [];
  } catch {
    return [];
  }
}

function readMarks() {
  for (const drive of review.drives) {
    const marks = storedMarks(drive);
    for (const event of drive.moments) event.mark = marks.find((mark) => isAbout(mark, event))?.mark ?? "";
  }
}

function setMark(event, mark) {
  event.mark = mark;
  // An older mark may span several of today's events, and the others keep theirs.
  const kin = event.drive.moments.filter((one) => one.kind === event.kind && one.track === event.track);
  const marks = storedMarks(event.drive).filter((old) => !kin.some((one) => isAbout(old, one)));
  for (const { kind, track, start, end, mark } of kin.filter((one) => one.mark)) marks.push({ kind, track, start, end, mark });
  try {
    localStorage.setItem(`peddet-review-${event.drive.id}`, JSON.stringify(marks));
  } catch {
    notify("This browser does not keep the marks, so save them as CSV before you leave.");
  }
}

function notify(message) {
  Object.assign(byId("notice"), { textContent: message, hidden: false }).scrollIntoView({ block: "nearest" });
}

const CSV_COLUMNS = ["kind", "source", "start", "end", "track", "ttc", "distance", "mark", "drive_id"];

function saveMarks() {
  const inert = (name) => (/^\s*[=+\-@]/.test(name) ? `./${name}` : name); // or a spreadsheet would run it
  const rounded = (value, places) => (value === null ? "" : +value.toFixed(places));
  const rows = review.drives.flatMap((drive) => drive.moments).map((event) => [
    event.kind, `"${inert(event.drive.name).replaceAll('"', '""')}"`, rounded(event.start, 6), rounded(event.end, 6),
    event.track, rounded(event.ttc, 2), rounded(event.distance, 2), event.mark, `d${event.drive.id}`,
  ]);
  const text = [CSV_COLUMNS, ...rows].map((row) => `${row.join(",")}\n`).join("");
  element("a", { href: URL.createObjectURL(new Blob([text], { type: "text/csv" })), download: "marks.csv" }).click();
}

// Also as a spreadsheet saves it, with semicolons and decimal commas.
function parsedCsv(text) {
  const separator = /[,;\t]/.exec(text)?.[0] ?? ",";
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "g"))) {
    rows.at(-1).push((quoted ?? plain).trim().toLowerCase());
    if (end !== separator) rows.push([]);
  }
  return rows.slice(1).map((cells) => Object.fromEntries(rows[0].map((name, place) => [name, cells[place] ?? ""])));
}

async function loadMarks(file) {
  const rows = parsedCsv(await file.text()).filter((row) => row.mark);
  const drives = new Map(review.drives.map((drive) => [`d${drive.id}`, drive]));
  const seconds = (cell = "") => parseFloat(cell.replace(",", "."));
  let used = 0;
  for (const row of rows.filter(({ mark }) => mark === "needed" || mark === "needless")) {
    const [start, end] = [seconds(row.start) - 1e-3, seconds(row.end) + 1e-3];
    const mark = { kind: row.kind, track: row.track ? +row.track : null, start, end };
    const matches = drives.get(row.drive_id)?.moments.filter((event) => isAbout(mark, event)) ?? [];
    for (const event of matches) setMark(event, row.mark);
    used += matches.length > 0;
  }
  showMarks();
  if (!rows.length) notify(`${file.name} holds no marks. Choose a file that this page has saved, in UTF-8.`);
  else notify(`${whole(used)} of the ${counted(rows.length, "mark")} in ${file.name} fit these events, and were loaded.`);
}

// The totals

// Garwood's exact 95% interval for the mean of a Poisson count.
function poissonInterval(count) {
  function chanceOfAtMost(most, mean) {
    let [logTerm, chance] = [-mean, 0];
    for (let k = 0; k <= most; k++, logTerm += Math.log(mean / k)) chance += Math.exp(logTerm);
    return chance;
  }
  function meanWith(most, chance) {
    let [low, high] = [0, 2 * count + 20];
    for (let step = 0; step < 40; step++) {
      const middle = (low + high) / 2;
      [low, high] = chanceOfAtMost(most, middle) > chance ? [middle, high] : [low, middle];
    }
    return low;
  }
  return [count ? meanWith(count - 1, 0.975) : 0, meanWith(count, 0.025)];
}

const seconds = sum(review.drives, (drive) => drive.seconds);
const soundHours = sum(review.drives, (drive) => drive.sound_seconds) / 3600;
const rated = events.filter((event) => event.kind === RATED);
const countOf = (group) => events.filter((event) => event.group === group).length;
const hourly = (count) => (soundHours ? figure(count / soundHours) : "–");

function showTotal(id, value, note) {
  byId(id).textContent = value;
  byId(`${id}-note`).textContent = note;
}

function showTotals() {
  byId("settings").textContent = review.settings.map((pair) => pair.join(" ")).join(" · ");
  showTotal("hours", hours(seconds / 3600), `${length(seconds)} in ${counted(review.drives.length, "drive")}`);
  const share = seconds ? `${(Math.floor((1000 * 3600 * soundHours) / seconds + 1e-6) / 10).toFixed(1)}%, with ` : "";
  showTotal("sound", hours(soundHours), `${share}${counted(countOf("fault"), "fault")}`);
  const passers = review.warns ? counted(countOf("near-miss"), "near miss", "near misses") : "each is an event";
  showTotal("people", whole(sum(review.drives, (drive) => drive.people)), passers);
  showTotal("rate", hourly(rated.length), review.warns ? counted(rated.length, "warning") : "add --camera for warnings");
  const troubled = review.drives.filter((drive) => drive.problems.length).length;
  if (troubled) notify(`${counted(troubled, "drive has", "drives have")} a problem, which is listed first below. The totals count only what could be reviewed.`);
}

function showFalseRate() {
  const needless = rated.filter((event) => event.mark === "needless").length;
  const unmarked = rated.filter((event) => !event.mark).length;
  if (!soundHours) return showTotal("false", "–", "There is no footage without a fault.");
  if (unmarked && unmarked === rated.length) return showTotal("false", "–", "Mark each as needed or needless to find out.");
  // Whatever is unmarked may yet prove needless.
  const [low, high] = [poissonInterval(needless)[0], poissonInterval(needless + unmarked)[1]].map(hourly);
  const progress = unmarked ? `${whole(unmarked)} of ${whole(rated.length)} still unmarked` : `${whole(needless)} of ${whole(rated.length)} needless`;
  showTotal("false", `${unmarked ? "at least " : ""}${hourly(needless)}`, `95% interval ${low} to ${high} · ${progress}`);
}

// The drives

function timeline(drive, longest) {
  const line = element("div", { className: "timeline" });
  line.style.width = `${Math.max((100 * drive.seconds) / longest, 8)}%`;
  const percent = (seconds) => Math.min(Math.max((100 * seconds) / (drive.seconds || 1), 0), 100);
  for (const event of drive.moments) {
    const title = `${NAMES[event.kind] ?? event.kind} at ${clock(event.start)}`;
    event.tick = element("i", { className: event.group, title, onclick: () => reveal(event) });
    const [left, right] = [percent(event.start - drive.start), percent(event.end - drive.start)];
    Object.assign(event.tick.style, { left: `min(${left}%, 100% - 4px)`, width: `${Math.max(right - left, 0)}%` });
    line.append(event.tick);
  }
  return element("div", { className: "lane" }, line);
}

function showDrives() {
  const longest = review.drives.reduce((most, drive) => Math.max(most, drive.seconds), 0) || 1;
  const troubledFirst = [...review.drives].sort((one, other) => !one.problems.length - !other.problems.length);
  for (const drive of troubledFirst) {
    const withoutName = (message) => (message.startsWith(`${drive.name}: `) ? message.slice(drive.name.length + 2) : message);
    const title = review.warns ? `${drive.name}, with ${drive.log ? `the log ${drive.log}` : "no log"}` : drive.name;
    drive.button = element("button", { title, onclick: () => onlyDrive(drive) }, element("bdi", {}, drive.name));
    const size = element("span", { className: "faint small" }, `${length(drive.seconds)} · ${counted(drive.moments.length, "event")}`);
    const row = element("div", { className: "drive" }, drive.button, timeline(drive, longest), size);
    row.append(...drive.problems.map((problem) => element("p", {}, withoutName(problem))));
    if (drive.notes.length) {
      const [first, ...more] = drive.notes.map(withoutName);
      const summary = element("summary", {}, more.length ? `${drive.notes.length} notes: ${first}` : first);
      row.append(element("details", { className: "faint" }, summary, ...more.map((note) => element("p", {}, note))));
    }
    byId("drives").append(row);
  }
  for (const [group, name] of Object.entries(GROUPS).filter(([group]) => countOf(group))) {
    byId("legend").append(element("span", { className: `dot ${group}` }, name));
    byId("kind").append(new Option(`${name} (${whole(countOf(group))})`, group));
  }
}

// The list

const COLUMNS = [
  { name: "Urgency", style: "text", width: 7.4, key: (event) => event.rank, text: (event) => NAMES[event.kind] ?? event.kind },
  { name: "Drive", style: "text cut", key: (event) => event.drive.order * 1e7 + event.start, text: (event) => element("bdi", {}, event.drive.name.replace(/\.\w+$/, "")) },
  { name: "Time", width: 4.4, key: (event) => event.start, text: (event) => clock(event.start) },
  { name: "Lasts", style: "wide", width: 3.9, key: (event) => event.end - event.start, text: (event) => length(event.end - event.start) },
  ...(review.warns ? [
    { name: "Least time", width: 3.5, key: (event) => event.least_ttc, text: (event) => measure(event.least_ttc, "s") },
    { name: "Least distance", style: "wide", width: 4.3, key: (event) => event.least_distance, text: (event) => measure(event.least_distance, "m") },
  ] : [{ name: "Id", style: "wide", width: 3.5, key: (event) => event.track, text: (event) => (event.track ? `#${event.track}` : "") }]),
  { name: "Mark", style: "text", width: 4.9, key: (event) => event.mark || null, text: (event) => event.mark },
];
const body = document.querySelector("tbody");
let order = { column: COLUMNS[0], sign: 1 };
let chosenDrive = null;
let listed = [];
let current = null;

function showHeadings() {
  for (const column of COLUMNS) {
    const sort = () => {
      order = { column, sign: order.column === column ? -order.sign : 1 };
      showList();
    };
    column.heading = element("th", { className: column.style ?? "" }, element("button", { onclick: sort }, column.name));
    if (column.width) column.heading.style.width = `${column.width}rem`;
    document.querySelector("thead tr").append(column.heading);
  }
}

function rowOf(event) {
  if (!event.row) {
    const cells = COLUMNS.map((column) => element("td", { className: column.style ?? "" }, column.text(event)));
    cells[0].classList.add("dot", event.group);
    cells[1].title = event.drive.name;
    event.row = element("tr", { onclick: () => choose(event, true) }, ...cells);
    showMarkOf(event);
  }
  return event.row;
}

// Rows are made as the reader comes to them, so that a hundred thousand open as quickly as a hundred.
function extendList(count) {
  for (const event of listed.slice(body.children.length, count)) body.append(rowOf(event));
}

function inOrder(one, other) {
  const [first, second] = [order.column.key(one), order.column.key(other)];
  if (first === second) return one.rank - other.rank;
  if (first === null || second === null) return first === null ? 1 : -1;
  return first < second ? -order.sign : order.sign;
}

function showList(wanted = null) {
  const [group, mark, words] = [byId("kind").value, byId("marked").value, byId("search").value.trim().toLowerCase()];
  const isOfDrive = (drive) => (chosenDrive ? drive === chosenDrive : drive.name.toLowerCase().includes(words));
  listed = events.filter((event) => (!group || event.group === group) && (mark === "all" || event.mark === mark) && isOfDrive(event.drive));
  listed.sort(inOrder);
  for (const column of COLUMNS) column.heading.ariaSort = column === order.column ? (order.sign > 0 ? "ascending" : "descending") : null;
  for (const drive of review.drives) drive.button.ariaPressed = drive === chosenDrive;
  body.replaceChildren();
  extendList(ROWS_AT_ONCE);
  const why = events.length ? "No event fits these filters." : "There are no events.";
  Object.assign(byId("empty"), { hidden: listed.length > 0, textContent: why });
  choose(wanted ?? listed[0] ?? null);
}

function onlyDrive(drive) {
  chosenDrive = chosenDrive === drive ? null : drive;
  byId("search").value = chosenDrive?.name ?? "";
  showList();
}

function reveal(event) {
  if (!listed.includes(event)) {
    [byId("kind").value, byId("marked").value, byId("search").value, chosenDrive] = ["", "all", "", null];
    showList(event);
  }
  choose(event, true);
}

function showMarkOf(event) {
  if (event.row) Object.assign(event.row.lastChild, { textContent: event.mark, className: `text ${event.mark}` });
}

function showMarks(changed = events) {
  changed.forEach(showMarkOf);
  for (const mark of ["needed", "needless"]) byId(mark).ariaPressed = current?.mark === mark;
  showFalseRate();
}

// The chosen event

function facts(event) {
  const lasting = length(event.end - event.start);
  const from = event.distance === null || event.ttc === null ? "" : ` at ${measure(event.distance, "m")}, ${measure(event.ttc, "s")} from collision,`;
  if (event.group === "warning") return `The warning began${from} and lasted ${lasting}.`;
  if (event.group === "near-miss") {
    const path = event.clearance ? `due to pass ${measure(event.clearance, "m")} from the vehicle's side` : "briefly in the vehicle's path";
    return `There was no warning. They were ${path}.`;
  }
  if (event.group === "person") return `They were in view for ${lasting}. The clip shows them at their largest, in the orange box.`;
  if (event.group === "motion") return `For ${lasting} the motion log could not be believed, and the picture alone was used.`;
  return `For ${lasting} nothing was known of the scene. That time does not count in the rates.`;
}

function choose(event, isByReader = false) {
  current?.row?.removeAttribute("aria-current");
  current?.tick.classList.remove("current");
  const isNew = event !== current;
  current = event;
  const place = listed.indexOf(event);
  byId("count").textContent = event ? `${whole(place + 1)} of ${whole(listed.length)}` : "";
  byId("detail").hidden = !event;
  if (!event) return video.pause();

  extendList(place + ROWS_AT_ONCE / 2);
  event.row.ariaCurrent = "true";
  event.tick.classList.add("current");
  scrollWithin(byId("rows"), event.row, document.querySelector("thead").offsetHeight);
  if (isByReader) {
    scrollWithin(byId("drives"), event.tick.closest(".drive"), 0);
    byId("detail").scrollIntoView({ block: "nearest" });
  }
  const name = NAMES[event.kind] ?? event.kind;
  Object.assign(byId("title"), { className: `dot ${event.group}`, textContent: event.track ? `${name} #${event.track}` : name });
  byId("where").textContent = `${event.drive.name} at ${clock(event.start)}`;
  byId("facts").textContent = facts(event);
  byId("previous").disabled = place === 0;
  byId("next").disabled = place === listed.length - 1;
  showMarks([]);
  showCurves();
  if (isNew) video.src = event.clip;
  video.play().catch(() => {}); // the next choice interrupts it, and a missing clip has its own message
}

// Unlike scrollIntoView, it leaves the page itself where it is.
function scrollWithin(box, child, covered) {
  const [outer, inner] = [box.getBoundingClientRect(), child.getBoundingClientRect()];
  box.scrollTop += Math.min(inner.top - outer.top - covered, 0) || Math.max(inner.bottom - outer.bottom + 1, 0);
}

function move(step) {
  const next = listed[listed.indexOf(current) + step];
  if (next) choose(next, true);
}

function judge(mark) {
  if (!current) return;
  setMark(current, mark);
  showMarks([current]);
  if (mark) move(1);
}

// The curves

function drawn(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function showCurves() {
  byId("curves").hidden = !(current?.series.length > 1);
  if (byId("curves").hidden) return;
  const [distances, times] = document.querySelectorAll("#curves svg");
  const farthest = Math.max(...current.series.map((point) => point[1]), 1);
  plot(distances, 1, 10 * Math.ceil(farthest / 10));
  plot(times, 2, LONGEST_TTC * Math.ceil(Math.max(current.ttc, 1) / LONGEST_TTC));
}

function plot(svg, column, top) {
  const { width, height } = svg.getBoundingClientRect();
  const [left, right, above, below] = [24, width - 2, 7, height - 18];
  const [start, end] = [current.series[0][0], current.series.at(-1)[0]];
  const x = (time) => left + (right - left) * Math.min(Math.max((time - start) / (end - start || 1), 0), 1);
  const y = (value) => below - ((below - above) * value) / top;
  const during = { x: x(current.start), width: Math.max(x(current.end) - x(current.start), 2) };
  svg.replaceChildren(drawn("rect", { class: `span ${current.group}`, ...during, y: above, height: below - above }));
  for (const value of [0, top / 2, top]) {
    svg.append(drawn("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }));
    svg.append(drawn("text", { x: left - 5, y: y(value) + 4, "text-anchor": "end" }, value));
  }
  svg.append(drawn("text", { x: left, y: height - 3 }, clock(start)), drawn("text", { x: right, y: height - 3, "text-anchor": "end" }, clock(end)));
  const isShown = (point) => point !== undefined && point[column] !== null && point[column] <= top;
  const steps = current.series.map((point, place) => {
    if (!isShown(point)) return "";
    return `${isShown(current.series[place - 1]) ? "L" : "M"}${x(point[0])} ${y(point[column])}h0`;
  });
  const now = drawn("line", { class: "now", y1: above, y2: below });
  svg.append(drawn("path", { class: "curve", d: steps.join("") }), now);
  svg.follow = () => ["x1", "x2"].forEach((name) => now.setAttribute(name, x(current.clip_start + video.currentTime)));
  svg.follow();
  svg.onclick = ({ clientX }) => {
    video.pause();
    const share = (clientX - svg.getBoundingClientRect().left - left) / (right - left);
    video.currentTime = start + share * (end - start) - current.clip_start;
  };
}

function followVideo() {
  byId("position").value = video.currentTime / video.duration || 0;
  if (current && !byId("curves").hidden) document.querySelectorAll("#curves svg").forEach((svg) => svg.follow());
}

// The reader's hands

function step(seconds) {
  video.pause();
  video.currentTime += seconds;
}

const playOrPause = () => (video.paused ? video.play().catch(() => {}) : video.pause());

const KEYS = {
  arrowdown: () => move(1), j: () => move(1), arrowup: () => move(-1), k: () => move(-1),
  y: () => judge("needed"), n: () => judge("needless"), u: () => judge(""),
  arrowleft: () => step(-0.1), arrowright: () => step(0.1),
  " ": playOrPause,
};

addEventListener("keydown", (press) => {
  const key = press.key.toLowerCase();
  const isOfControl = press.target.matches("#search, select") || (key === " " && press.target.matches("button, summary"));
  if (!(key in KEYS) || isOfControl || press.ctrlKey || press.metaKey || press.altKey) return;
  press.preventDefault();
  if (!(press.repeat && "ynu".includes(key))) KEYS[key](); // a key that is held down must not mark unseen clips
});
// A control that was used with the mouse gives the keys back.
addEventListener("click", ({ target, detail }) => detail && target.closest("button")?.blur());
for (const id of ["kind", "marked"]) {
  byId(id).onchange = () => {
    showList();
    byId(id).blur();
  };
}
byId("search").oninput = () => {
  chosenDrive = null;
  showList();
};
byId("search").onkeydown = ({ key }) => ["Enter", "Escape"].includes(key) && byId("search").blur();
byId("rows").onscroll = ({ target }) => {
  if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) extendList(body.children.length + ROWS_AT_ONCE);
};
for (const mark of ["needed", "needless"]) byId(mark).onclick = () => judge(current.mark === mark ? "" : mark);
byId("previous").onclick = () => move(-1);
byId("next").onclick = () => move(1);
byId("save").onclick = saveMarks;
byId("load").onclick = () => byId("file").click();
byId("file").onchange = async ({ target }) => {
  await loadMarks(target.files[0]);
  target.value = "";
};
byId("position").oninput = ({ target }) => step(target.value * (video.duration || 0) - video.currentTime);
video.onclick = playOrPause;
video.ondblclick = () => (document.fullscreenElement ? document.exitFullscreen() : video.requestFullscreen());
video.ontimeupdate = followVideo;
video.onloadedmetadata = () => video.style.setProperty("--shape", video.videoWidth / video.videoHeight);
video.onerror = () => (byId("facts").textContent = `The clip ${current.clip} cannot be played. Keep the folder clips beside this page.`);
addEventListener("resize", showCurves);
addEventListener("storage", () => { // from another tab
  readMarks();
  showMarks();
});

readMarks();
showTotals();
showDrives();
showHeadings();
showList();
showMarks([]);
