/* What browse puts into a page, before the checks. */
"use strict";

/* exported check */
/** @param {string} title @param {unknown} found @param {unknown} wanted */
function check(title, found, wanted) {
	const line = document.createElement("pre");
	const [a, b] = [found, wanted].map((value) => JSON.stringify(value));

	line.hidden = true;
	line.textContent = a === b ? `\nok: ${title}\n` : `\nFAILED: ${title}: ${a}, not ${b}\n`;
	document.body.append(line);
}

window.onerror = (message) => check("no script fails", message, "");
