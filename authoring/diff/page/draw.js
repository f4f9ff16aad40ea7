// Draws one side of a change as SVG, with data flowing down to its root.

const BOX = { width: 148, height: 58, gapX: 12, gapY: 30, margin: 8 };

// Children that are strings become text nodes, so nothing from a graph is ever parsed as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children) node.append(child);
  return node;
}

function html(tag, attributes = {}, children = []) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, children = []) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// A box's row is its longest distance from the root. Rows are centred, and keep the order of their consumers' inputs.
function layOut(boxes) {
  const depths = boxes.map(() => 0);
  for (let index = boxes.length - 1; index >= 0; index--) {
    for (const { from } of boxes[index].arrows) depths[from] = Math.max(depths[from], depths[index] + 1);
  }
  const rows = [];
  for (let row = [boxes.length - 1]; row.length > 0; ) {
    rows.push(row);
    const producers = row.flatMap((index) => boxes[index].arrows.map(({ from }) => from));
    row = [...new Set(producers)].filter((index) => depths[index] === rows.length);
  }
  const columns = Math.max(...rows.map((row) => row.length));
  const [stepX, stepY] = [BOX.width + BOX.gapX, BOX.height + BOX.gapY];
  const corners = depths.map((depth, index) => ({
    x: BOX.margin + (rows[depth].indexOf(index) + (columns - rows[depth].length) / 2) * stepX,
    y: BOX.margin + (rows.length - 1 - depth) * stepY,
  }));
  return {
    width: columns * stepX - BOX.gapX + 2 * BOX.margin,
    height: rows.length * stepY - BOX.gapY + 2 * BOX.margin,
    corners,
  };
}

function keepStart(text, length) {
  return text.length <= length ? text : `${text.slice(0, length - 1)}…`;
}

function keepEnd(text, length) {
  return text.length <= length ? text : `…${text.slice(1 - length)}`;
}

// Where an arrow that skips rows can run straight down past the boxes in them, with the shortest detour.
function findLane(start, end, corners) {
  const between = corners.filter(({ y }) => start.y < y && y < end.y);
  const clearance = BOX.gapX / 2;
  const isFree = (lane) => between.every(({ x }) => lane <= x - clearance || lane >= x + BOX.width + clearance);
  const detour = (lane) => Math.abs(lane - start.x) + Math.abs(lane - end.x);
  const lanes = [start.x, ...between.flatMap(({ x }) => [x - clearance, x + BOX.width + clearance])];
  return lanes.filter(isFree).sort((a, b) => detour(a) - detour(b))[0];
}

function drawArrow(arrow, start, end, corners) {
  const tip = end.y - 6;
  const bend = (x1, y1, x2, y2) => `C${x1},${(y1 + y2) / 2} ${x2},${(y1 + y2) / 2} ${x2},${y2}`;
  let curve = `M${start.x},${start.y} `;
  if (end.y - start.y > BOX.gapY) {
    const lane = findLane(start, end, corners);
    const [top, bottom] = [start.y + BOX.gapY, end.y - BOX.gapY];
    curve += `${bend(start.x, start.y, lane, top)} V${bottom} ${bend(lane, bottom, end.x, tip)}`;
  } else {
    curve += bend(start.x, start.y, end.x, tip);
  }
  return svg("g", { class: arrow.isLink ? "arrow link" : "arrow" }, [
    svg("path", { class: "line", d: curve }),
    svg("path", { class: "head", d: `M${end.x - 4},${tip} h8 l-4,6 z` }),
    svg("text", { x: start.x + 6, y: start.y + 12 }, [keepStart(arrow.label, 20)]),
  ]);
}

function drawBox(box, { x, y }, terms, onSelect) {
  const words = [box.name, box.op, ...box.details].join("\n").toLowerCase();
  const isHit = terms.some((term) => words.includes(term));
  const caption = box.caption || box.details.join(", ");
  const top = caption ? 18 : 25;
  const line = (kind, offset, text) => svg("text", { class: kind, x: BOX.width / 2, y: top + offset }, [text]);
  const title = box.variable ? `${box.variable}: ${box.op}` : box.op;
  const group = svg("g", { class: `box ${box.role}${isHit ? " hit" : ""}`, transform: `translate(${x},${y})`, tabindex: 0 }, [
    svg("title", {}, [[box.name, box.op, ...box.details].join("\n")]),
    svg("rect", { width: BOX.width, height: BOX.height, rx: 8 }),
    line("op", 0, keepStart(title, 19)),
    line("name", 16, keepEnd(box.name, 21)),
    line("caption", 31, keepStart(caption, 21)),
  ]);
  for (const event of ["click", "focus"]) group.addEventListener(event, () => onSelect(box));
  return group;
}

// `onSelect` is called with the box that the reader picks.
function drawPicture(boxes, terms, onSelect) {
  const { width, height, corners } = layOut(boxes);
  const arrows = boxes.flatMap((box, index) =>
    box.arrows.map((arrow, position) => {
      const start = { x: corners[arrow.from].x + BOX.width / 2, y: corners[arrow.from].y + BOX.height };
      const end = { x: corners[index].x + (BOX.width * (position + 1)) / (box.arrows.length + 1), y: corners[index].y };
      return drawArrow(arrow, start, end, corners);
    }),
  );
  const drawn = boxes.map((box, index) => drawBox(box, corners[index], terms, onSelect));
  const size = { viewBox: `0 0 ${width} ${height}`, width, style: `min-width: ${width * 0.75}px` };
  return svg("svg", size, [...arrows, ...drawn]);
}
