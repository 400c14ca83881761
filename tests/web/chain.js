/* The page of a request that waited for a lock, in tests/live/recorder.cases. */
/* global check */
"use strict";

const links = [...document.querySelectorAll(".chain-box")[0].querySelectorAll(".chain-link strong")];

check("the chain is drawn from the victim to the holder",
	links.slice(0, 2).map((link) => String(link.textContent).replace(/\[.*/, "")), ["<waiter>", "holder"]);
check("its time is in a flame graph", document.querySelectorAll(".flame-frame").length > 1, true);
