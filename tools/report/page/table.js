// Tables. A column has a `title`, a `value` of a row to sort by, and a `cell` that shows it.

const FIRST_ROWS = 12;

function siteText(site) {
  return [element("span.title", {}, site.title), site.source && element("code", {}, site.source)];
}

function nameColumn(title, cell = siteText) {
  return { title, value: (row) => row.title, cell, isText: true };
}

function countColumn(title, key) {
  return { title, value: (row) => row[key], cell: (row) => countText(row[key]) };
}

// With `whole`, each cell has a bar of its share.
function sizeColumn(title, key, whole) {
  const bar = (bytes) =>
    element(
      "span.bar",
      {},
      element("span", { style: { width: percent(Math.min(bytes / whole, 1)) } }),
    );
  return {
    title,
    value: (row) => row[key],
    cell: (row) => [
      element("span", { title: plural(row[key], "byte") }, sizeText(row[key])),
      whole && bar(row[key]),
    ],
  };
}

// It is sortable if it is given a column to start from.
function table(columns, rows, sortedBy = null) {
  const node = element("div.scroll");
  let descends = true;
  let showsAll = !sortedBy || rows.length <= FIRST_ROWS + 1;

  function sortBy(column) {
    descends = column === sortedBy ? !descends : !column.isText;
    sortedBy = column;
    draw();
    node.querySelector("[aria-sort] button").focus();
  }

  function compare(left, right) {
    const [first, second] = (descends ? [right, left] : [left, right]).map(sortedBy.value);
    return sortedBy.isText ? first.localeCompare(second, "en", { numeric: true }) : first - second;
  }

  function heading(column) {
    if (!sortedBy) return element("th", {}, column.title);
    const order = column !== sortedBy ? null : descends ? "descending" : "ascending";
    const label = element("button.bare", { onclick: () => sortBy(column) }, column.title);
    return element("th", { "aria-sort": order }, label);
  }

  function showAll() {
    showsAll = true;
    draw();
  }

  function draw() {
    const shown = (sortedBy ? [...rows].sort(compare) : rows).slice(
      0,
      showsAll ? rows.length : FIRST_ROWS,
    );
    const line = (row) =>
      element(
        "tr",
        {},
        columns.map((column) => element("td", {}, column.cell(row))),
      );
    const head = element("thead", {}, element("tr", {}, columns.map(heading)));
    refill(
      node,
      element("table", {}, head, element("tbody", {}, shown.map(line))),
      !showsAll && button(`Show all ${countText(rows.length)}`, showAll),
    );
  }

  draw();
  return node;
}

function leftOutRemark(shown, total, noun) {
  return (
    shown < total && remark(`These are the largest ${countText(shown)} of ${plural(total, noun)}.`)
  );
}
