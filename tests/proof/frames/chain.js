/* eslint-env node */
let sum = 0;

function hot() {
  for (let i = 0; i < 3000000; i++) sum = (sum + i) | 0;
}

function serve() {
  hot();
  sum++;
}

for (let i = 0; i < 20; i++) serve();
require('fs').writeSync(1, 'ready\n');
for (let kept = []; process.argv[2]; kept.length %= 2000000) kept.push({ sum });
for (;;) serve();
