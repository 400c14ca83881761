/* The flame graph of tests/web/flame.facts. */
/* global check */
"use strict";

/** @param {string} selector */
const all = (selector) => [.../** @type {NodeListOf<HTMLElement>} */ (
	document.querySelectorAll(selector))];
/** @param {string} name */
const box = (name) => all(".flame-frame").filter((frame) => frame.textContent === name)[0];
/** @param {string} name */
const percent = (name) => Math.round(100 * box(name).offsetWidth / box("all").offsetWidth);

/** @param {string} query */
function lookFor(query) {
	const search = /** @type {HTMLInputElement} */ (all(".flame-search")[0]);

	search.value = query;
	search.dispatchEvent(new Event("input"));
	return [all(".flame-found")[0].textContent, all(".flame-match").length];
}

check("widths follow the time", ["main", "parse", "parse2"].map(percent), [80, 60, 20]);
check("a callee is under its caller", box("parse").offsetTop > box("main").offsetTop, true);
check("a frame tells its time", box("parse").title, "parse: 6.00 s, 60.0%");
check("the kernel has its own colour", box("vfs_read").classList.contains("flame-kernel"), true);
check("markup in a name is text", percent("<" + "/script><img src=x>"), 20);
check("nothing is fetched", all("[src], [href]").length, 0);
check("a recursive function counts once", lookFor("^parse$"), ["Matched 6.00 s, 60.0%", 2]);
check("what is no regex is searched as text", lookFor("OPERATOR("), ["Matched 1.00 s, 10.0%", 1]);
check("an empty search marks nothing", lookFor(""), ["", 0]);
box("parse").click();
check("a click zooms", [percent("parse"), percent("vfs_read"), !box("parse2")], [100, 50, true]);
all(".flame-reset")[0].click();
check("the zoom can be reset", percent("parse"), 60);
