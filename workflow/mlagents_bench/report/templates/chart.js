// The learning curves, drawn at the width of the screen from report/chart.py's data.
const DASHES = ["none", "7 3", "2 3", "10 3 2 3"]; // so that colour is never the only sign
const MARGIN = { left: 56, right: 16, top: 26, bottom: 44 };
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 }).format;
const exact = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 }).format;

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

function scale([low, high], start, end, logarithmic, room) {
  if (low === high) [low, high] = logarithmic ? [low / 2, high * 2] : [low - 1, high + 1];
  const bend = logarithmic ? Math.log : (value) => value, most = Math.max(2, Math.abs(end - start) / room), ticks = [];
  if (logarithmic) {
    const marks = [[1, 2, 3, 5, 7], [1, 2, 5], [1, 3]].find((some) => some.length * Math.log10(high / low) <= most) ?? [1];
    for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) ticks.push(...marks.map((mark) => mark * 10 ** power));
  } else {
    const rough = (high - low) / most, power = 10 ** Math.floor(Math.log10(rough));
    const step = [1, 2, 5, 10].find((mark) => mark * power >= rough) * power;
    for (let index = Math.ceil(low / step); index * step <= high; index++) ticks.push(index * step || 0);
  }
  const place = (value) => start + ((bend(value) - bend(low)) / (bend(high) - bend(low))) * (end - start);
  return { place, ticks: ticks.filter((tick) => tick >= low && tick <= high) };
}

function chart(figure) {
  const { goal, groups } = JSON.parse(figure.dataset.curves);
  const plot = shape("svg", { class: "plot", role: "img", "aria-label": "Learning curves" }), reading = element("output", {});
  const ends = groups.filter((group) => group.on).map((group) => extent(group.lines.map((line) => line.time.at(-1) ?? 0))[1]);
  const [shortest, longest] = extent(ends);
  const against = element("select", { onchange: draw }, ...["time", "steps"].map((name) => new Option(name)));
  const logarithmic = element("input", { type: "checkbox", checked: longest > 5 * shortest, onchange: draw });
  against.value = longest > 0 ? "time" : "steps";
  const legend = groups.map((group, index) => {
    group.pen = { stroke: group.colour, "stroke-dasharray": DASHES[index % DASHES.length], "stroke-width": 1.6, fill: "none" };
    const box = element("input", { type: "checkbox", checked: group.on, onchange: () => { group.on = box.checked; draw(); } });
    const sample = shape("svg", { width: 26, height: 6 }, shape("path", { d: "M0 3H26", ...group.pen, "stroke-width": 3 }));
    return element("label", {}, box, sample, group.name);
  });
  const axes = [element("label", {}, "Against ", against), element("label", {}, logarithmic, " log scale")];
  figure.prepend(element("div", { className: "choices" }, ...legend), element("div", { className: "choices" }, ...axes), plot, reading);
  figure.hidden = false;
  let points = [];
  const ring = shape("circle", { r: 5, fill: "none", stroke: "#222", "stroke-width": 2 });

  function draw() {
    const width = figure.clientWidth, height = Math.min(420, Math.max(280, width / 2)), key = against.value, log = logarithmic.checked;
    const lines = groups.filter((group) => group.on).flatMap((group) => group.lines.map((line) => {
      const own = line[key].map((at, index) => ({ at, index, line, value: line.value[index] }));
      return { pen: group.pen, tag: line.tag, own: own.filter(({ at }) => at !== null && (at > 0 || !log)) };
    }));
    points = lines.flatMap((line) => line.own);
    plot.setAttribute("height", height);
    plot.replaceChildren();
    reading.value = "";
    if (!points.length) return;
    const [first, last] = extent(points.map((point) => point.at));
    const [unit, per] = key === "steps" ? ["steps", 1] : last > 7200 ? ["hours", 3600] : last > 1200 ? ["minutes", 60] : ["seconds", 1];
    const bottom = height - MARGIN.bottom, right = width - MARGIN.right;
    const x = scale([log ? first / per : 0, last / per], MARGIN.left, right, log, 60);
    const y = scale(extent([...points.map((point) => point.value), ...(goal === null ? [] : [goal])]), bottom - 6, MARGIN.top + 6, false, 40);
    const rule = (d) => shape("path", { d, stroke: "#e2e2e2" });
    const label = (text, left, top, anchor) => shape("text", { x: left, y: top, "text-anchor": anchor }, text);
    for (const tick of x.ticks) plot.append(rule(`M${x.place(tick)} ${MARGIN.top}V${bottom}`), label(brief(tick), x.place(tick), bottom + 17, "middle"));
    for (const tick of y.ticks) plot.append(rule(`M${MARGIN.left} ${y.place(tick)}H${right}`), label(brief(tick), MARGIN.left - 7, y.place(tick) + 4, "end"));
    plot.append(label(unit + (log ? " (log scale)" : ""), (MARGIN.left + right) / 2, height - 7, "middle"));
    plot.append(label([...new Set(lines.map((line) => line.tag))].join(", "), 6, 16, "start"));
    if (goal !== null) plot.append(shape("path", { d: `M${MARGIN.left} ${y.place(goal)}H${right}`, stroke: "#222", "stroke-dasharray": "4 4" }));
    for (const point of points) Object.assign(point, { x: x.place(point.at / per), y: y.place(point.value) });
    for (const { pen, own } of lines.filter((line) => line.own.length)) {
      plot.append(shape("polyline", { points: own.map((point) => `${point.x},${point.y}`).join(" "), ...pen }));
      plot.append(shape("circle", { cx: own.at(-1).x, cy: own.at(-1).y, r: 3, fill: pen.stroke }));
    }
  }

  plot.onpointermove = plot.onpointerdown = (event) => {
    if (!points.length) return;
    const box = plot.getBoundingClientRect();
    const distance = (point) => Math.hypot(point.x - event.clientX + box.left, point.y - event.clientY + box.top);
    const { x, y, line, index, value } = points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
    const when = line.time[index] === null ? "" : `, after ${exact(line.time[index])} s`;
    reading.value = `${line.run}: ${line.tag} ${exact(value)} at step ${line.steps[index].toLocaleString("en")}${when}`;
    ring.setAttribute("cx", x);
    ring.setAttribute("cy", y);
    plot.append(ring);
  };
  draw();
  addEventListener("resize", draw);
}

document.querySelectorAll(".chart").forEach(chart);
