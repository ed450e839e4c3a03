// Allocates from JavaScript: 50 blocks of 70,001 bytes. It talks to a test as target.h does.
'use strict';
const fs = require('fs');
const kept = [];

function makeBuffer() {
    kept.push(new ArrayBuffer(70001));
}

function fillCache() {
    for (let i = 0; i < 50; i++)
        makeBuffer();
}

fs.writeSync(1, 'waiting\n');
fs.readSync(0, Buffer.alloc(1));
fillCache();
fs.writeSync(1, 'done\n');
while (fs.readSync(0, Buffer.alloc(1)) > 0);
