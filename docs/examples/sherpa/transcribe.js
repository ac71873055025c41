// Transcribes a recording of any length with a package from whisper_sherpa.json or parakeet_sherpa.json.
//
//   npm install
//   node transcribe.js out/model speech.wav [LANGUAGE]
//
// It cuts and decodes as the package was measured, so it prints the report's transcript, one piece a line.
const fs = require("node:fs");
const path = require("node:path");
const sherpa = require("sherpa-onnx-node");

// Lengths are in samples. If your workflow sets max_segment_s or max_pause_s, put them in the next two.
const RATE = 16000;
const LONGEST_PIECE = 20 * RATE;
const LONGEST_PAUSE = 2 * RATE;
const PAD = RATE / 2; // kept on each side of speech
const FRAME = 512; // the detector must be given one at a time

const [folder, wavFile, language = ""] = process.argv.slice(2);
if (!wavFile) {
  console.error("usage: node transcribe.js PACKAGE speech.wav [LANGUAGE]");
  process.exit(2);
}
const inPackage = (name) => path.join(folder, name);
const isWhisper = !fs.existsSync(inPackage("joiner.onnx"));

function loadRecogniser() {
  const graphs = { encoder: inPackage("encoder.onnx"), decoder: inPackage("decoder.onnx") };
  const model = isWhisper
    ? { whisper: { ...graphs, language } }
    : { transducer: { ...graphs, joiner: inPackage("joiner.onnx") }, modelType: "nemo_transducer" };
  return new sherpa.OfflineRecognizer({ modelConfig: { ...model, tokens: inPackage("tokens.txt"), numThreads: 2 } });
}

// The stretches of speech, each with its start and end.
function findSpeech(samples) {
  const sileroVad = {
    model: inPackage("silero_vad.onnx"),
    threshold: 0.3,
    minSilenceDuration: 0.25,
    minSpeechDuration: 0.1,
    maxSpeechDuration: (0.75 * LONGEST_PIECE) / RATE,
    windowSize: FRAME,
  };
  const detector = new sherpa.Vad({ sileroVad, sampleRate: RATE }, 120);
  const stretches = [];
  const collect = () => {
    for (; !detector.isEmpty(); detector.pop()) {
      const speech = detector.front(false); // Electron allows no external buffers
      stretches.push({ start: speech.start, end: speech.start + speech.samples.length });
    }
  };
  for (let start = 0; start + FRAME <= samples.length; start += FRAME) {
    detector.acceptWaveform(samples.subarray(start, start + FRAME));
    if (samples.length <= LONGEST_PIECE && detector.isDetected()) {
      return [{ start: 0, end: samples.length }]; // a short recording stays whole
    }
    collect();
  }
  detector.flush();
  collect();
  return stretches;
}

// Joins neighbouring stretches, and keeps a little silence round each piece.
function joinIntoPieces(stretches, length) {
  const pieces = [];
  for (const { start, end } of stretches) {
    const last = pieces.at(-1);
    if (last && start - last.speechEnd <= LONGEST_PAUSE && end + PAD - last.start <= LONGEST_PIECE) {
      last.speechEnd = end;
      last.end = Math.min(end + PAD, length);
      continue;
    }
    const middleOfPause = last ? Math.floor((last.speechEnd + start) / 2) : 0;
    if (last) last.end = Math.min(last.end, middleOfPause);
    pieces.push({ start: Math.max(middleOfPause, start - PAD), speechEnd: end, end: Math.min(end + PAD, length) });
  }
  return pieces;
}

// Speech that went on for too long without a pause is cut into equal parts.
function* partsOf(samples, { start, end }) {
  const parts = Math.ceil((end - start) / LONGEST_PIECE);
  const edge = (part) => start + Math.floor(((end - start) * part) / parts);
  for (let part = 0; part < parts; part++) yield samples.subarray(edge(part), edge(part + 1));
}

function hear(recogniser, samples) {
  const stream = recogniser.createStream();
  if (isWhisper) stream.setOption("max_tokens_per_second", "30"); // the usual 6 break off many languages' text
  stream.acceptWaveform({ samples, sampleRate: RATE });
  recogniser.decode(stream);
  return recogniser.getResult(stream).text;
}

const wave = sherpa.readWaveMultiChannel(wavFile, false);
if (wave.sampleRate !== RATE || wave.samples.length !== 1) {
  console.error(`${wavFile}: give a WAV file with one channel, and ${RATE} samples a second.`);
  process.exit(2);
}
const [samples] = wave.samples;
const recogniser = loadRecogniser();
for (const piece of joinIntoPieces(findSpeech(samples), samples.length)) {
  for (const part of partsOf(samples, piece)) console.log(hear(recogniser, part).trim());
}
