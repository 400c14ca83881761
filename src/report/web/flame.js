/* A flame graph that can be searched and zoomed. Names come from the traced system, so they are
 * only ever set as text. */
"use strict";

/**
 * What page_add_flame_data() writes. Each stack is how many frames it shares with the one before
 * it, its nanoseconds, and its further frames.
 * @typedef {{title: string, stacks: [number, number, string[]][]}} FlameData
 * @typedef {{name: string, ns: number, parent: Frame | null, children: Frame[]}} Frame
 */

/** @param {FlameData} data */
function flameTree(data) {
	/** @type {Frame} */
	const root = { name: "all", ns: 0, parent: null, children: [] };
	const path = [root];

	for (const [shared, ns, names] of data.stacks) {
		path.length = shared + 1;
		for (const name of names) {
			const parent = path[path.length - 1];
			const frame = { name, ns: 0, parent, children: [] };

			parent.children.push(frame);
			path.push(frame);
		}
		for (const frame of path)
			frame.ns += ns;
	}
	return root;
}

/** @param {number} ns @param {number} whole */
function flameAmount(ns, whole) {
	const time = ns >= 1e9 ? `${(ns / 1e9).toFixed(2)} s` : `${(ns / 1e6).toFixed(1)} ms`;

	return `${time}, ${(100 * ns / whole).toFixed(1)}%`;
}

/**
 * The time in frames that match. One under another counts once.
 * @param {Frame} frame @param {(frame: Frame) => boolean} matches @returns {number}
 */
function flameMatched(frame, matches) {
	if (matches(frame))
		return frame.ns;
	return frame.children.reduce((sum, child) => sum + flameMatched(child, matches), 0);
}

/**
 * Text matches as it is, or else as a regular expression.
 * @param {string} query
 */
function flameMatcher(query) {
	/** @type {RegExp | null} */
	let pattern = null;

	try {
		pattern = new RegExp(query, "i");
	} catch (error) {
		if (!(error instanceof SyntaxError))
			throw error;
	}
	return (/** @type {Frame} */ frame) => query !== "" && frame.parent !== null &&
		(frame.name.toLowerCase().includes(query.toLowerCase()) ||
			(pattern !== null && pattern.test(frame.name)));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent @param {Tag} tag @param {string} kind @param {string} text
 */
function flameAdd(parent, tag, kind, text = "") {
	const element = document.createElement(tag);

	element.className = kind;
	element.textContent = text;
	parent.append(element);
	return element;
}

/**
 * Folded stacks mark the kernel's frames with _[k], and those of a runtime with _[j].
 * @param {Frame} frame
 */
function flameLook(frame) {
	const label = frame.name.replace(/_\[[kj]\]$/, "");
	let kind = frame.name.endsWith("_[k]") ? "kernel" : label === frame.name ? "native" : "script";
	let hash = 0;

	if (!frame.parent || !frame.parent.parent || label.startsWith("["))
		kind = "other";
	for (const letter of label)
		hash = (hash * 31 + letter.charCodeAt(0)) % 101;
	return { label, kind, shade: hash / 100 };
}

/* exported drawFlame */
/**
 * Adds the graph to `element`.
 * @param {Element} element @param {FlameData} data
 */
function drawFlame(element, data) {
	const LEAST_SHARE = 1 / 2000; /* narrower frames appear on zooming in */
	const root = flameTree(data);
	const flame = flameAdd(element, "div", "flame");
	const bar = flameAdd(flame, "div", "flame-bar");

	flameAdd(bar, "strong", "", data.title);
	if (!root.ns) {
		flameAdd(flame, "p", "", "No stacks were seen.");
		return;
	}

	const found = flameAdd(bar, "output", "flame-found");
	const search = flameAdd(bar, "input", "flame-search");
	const reset = flameAdd(bar, "button", "flame-reset", "Reset zoom");
	const detail = flameAdd(flame, "div", "flame-detail");
	const graph = flameAdd(flame, "div", "flame-graph");
	let zoomed = root;
	let matches = flameMatcher("");

	/** @param {Frame} frame @param {number} depth @param {number} left @param {number} width */
	function addBox(frame, depth, left, width) {
		const { label, kind, shade } = flameLook(frame);
		const box = flameAdd(graph, "button", `flame-frame flame-${kind}`, label);

		box.title = `${label}: ${flameAmount(frame.ns, root.ns)}`;
		box.classList.toggle("flame-match", matches(frame));
		box.style.left = `${100 * left}%`;
		box.style.width = `${100 * width}%`;
		box.style.setProperty("--depth", String(depth));
		box.style.setProperty("--shade", String(shade));
		box.onmouseenter = box.onfocus = () => { detail.textContent = box.title; };
		box.onclick = () => zoom(frame).focus({ preventScroll: true });
		return box;
	}

	/** @param {Frame} frame @param {number} depth @param {number} left @returns {number} */
	function addCallees(frame, depth, left) {
		let deepest = depth;

		for (const child of frame.children) {
			const width = child.ns / zoomed.ns;

			if (width >= LEAST_SHARE) {
				addBox(child, depth + 1, left, width);
				deepest = Math.max(deepest, addCallees(child, depth + 1, left));
			}
			left += width;
		}
		return deepest;
	}

	/**
	 * Returns the frame's box.
	 * @param {Frame} frame
	 */
	function zoom(frame) {
		const callers = [];

		zoomed = frame;
		graph.textContent = "";
		for (let caller = frame.parent; caller; caller = caller.parent)
			callers.unshift(caller);
		callers.forEach((caller, depth) =>
			addBox(caller, depth, 0, 1).classList.add("flame-caller"));

		const box = addBox(frame, callers.length, 0, 1);

		graph.style.setProperty("--depth", String(addCallees(frame, callers.length, 0) + 1));
		detail.textContent = box.title;
		reset.disabled = frame === root;
		return box;
	}

	search.type = "search";
	search.placeholder = "Search: text or regex";
	search.setAttribute("aria-label", search.placeholder);
	search.oninput = () => {
		matches = flameMatcher(search.value);
		found.textContent = search.value &&
			`Matched ${flameAmount(flameMatched(root, matches), root.ns)}`;
		zoom(zoomed);
	};
	reset.onclick = () => zoom(root);
	flame.onkeydown = (event) => {
		if (event.key === "Escape")
			zoom(root);
	};
	zoom(root);
}
