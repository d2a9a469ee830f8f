// A pool's memory by site, by function and by phase.

// A summary has the peak and the end, and none of the events.
function totalColumns(pool) {
  const held = [sizeColumn("At the peak", "bytes", pool.peak), sizeColumn("At the end", "live")];
  if (!pool.points.length) return held;
  return [...held, countColumn("Allocations", "allocations"), sizeColumn("Allocated", "allocated")];
}

function siteWithStack(site) {
  if (!site.stack.length) return siteText(site);
  const stack = element("pre", {}, [...site.stack].reverse().join("\n"));
  return element("details", {}, element("summary", {}, siteText(site)), stack);
}

function siteSection(pool) {
  const rows = pool?.sites.filter((site) => site.stack) ?? [];
  if (!rows.length) return null;
  const [atPeak, ...totals] = totalColumns(pool);
  const columns = [
    nameColumn("Line", siteWithStack),
    atPeak,
    countColumn("Blocks", "blocks"),
    ...(pool.points.length ? [sizeColumn("Most at once", "most")] : []),
    ...totals,
  ];
  return section(
    "sites",
    "Sites",
    null,
    table(columns, rows, atPeak),
    leftOutRemark(rows.length, pool.siteCount, "site"),
  );
}

function functionTable(pool) {
  const totals = totalColumns(pool);
  return element(
    "div",
    { id: "functions" },
    table([nameColumn("Function"), ...totals], pool.functions, totals[0]),
  );
}

function phaseTable(pool) {
  if (!pool.phases.length) return null;
  const most = sizeColumn("Most live", "peak", pool.peak);
  const columns = [
    nameColumn("Phase"),
    most,
    countColumn("Allocations", "allocations"),
    sizeColumn("Allocated", "allocated"),
  ];
  return element("div", { id: "phases" }, table(columns, pool.phases, most));
}

function labelledTable(pool) {
  if (!pool.labelled.length) return null;
  const own = sizeColumn("Own peak", "own", pool.peak);
  const columns = [
    nameColumn("Named phase or test"),
    own,
    sizeColumn("Most live", "peak"),
    sizeColumn("Never freed", "live"),
    countColumn("Runs", "runs"),
    countColumn("Allocations", "allocations"),
  ];
  const leftOut = leftOutRemark(pool.labelled.length, pool.labelledCount, "label");
  return element("div", { id: "labelled" }, table(columns, pool.labelled, own), leftOut);
}

function comparisonSection(pool) {
  if (!pool?.functions.length) return null;
  return section(
    "comparison",
    "Functions and phases",
    null,
    functionTable(pool),
    phaseTable(pool),
    labelledTable(pool),
  );
}
