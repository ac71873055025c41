// Live captions from a bundle that runs as a helper process. It needs no npm package.
//
//   arecord -f S16_LE -r 16000 -c 1 -t raw | node captions.js bundle/stt-workflows
//
// Here the samples come from standard input. An app would write those of its microphone to `helper.stdin`.
const { spawn } = require("node:child_process");
const readline = require("node:readline");

const [program] = process.argv.slice(2);
const helper = spawn(program, ["listen", "-", "--format", "json"], { stdio: ["pipe", "pipe", "inherit"] });

// 16 kHz, 16-bit little-endian, one channel. Closing the pipe ends the helper, after its last caption.
process.stdin.pipe(helper.stdin);
helper.stdin.on("error", () => {}); // if the helper ends early, it says why, and its status follows

readline.createInterface({ input: helper.stdout }).on("line", (line) => {
  const caption = JSON.parse(line);
  if (!caption.final) {
    console.error(`... ${caption.text}`); // the next caption replaces it
  } else if (caption.text) {
    console.log(caption.text);
  }
});
helper.on("close", (status) => {
  process.exitCode = status ?? 1;
  process.stdin.destroy();
});
