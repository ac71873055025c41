// Transcribes a recording of any length with a package from whisper_sherpa.json or parakeet_sherpa.json.
//
//   cc transcribe.c -I SHERPA/include -L SHERPA/lib -Wl,-rpath,SHERPA/lib -lsherpa-onnx-c-api -o transcribe
//   ./transcribe out/model speech.wav [LANGUAGE]
//
// SHERPA is the folder sherpa_onnx that `pip install sherpa-onnx-core` makes. It needs no Python to run.
// This cuts and decodes as the package was measured, so it prints the report's transcript, one piece a line.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sherpa-onnx/c-api/c-api.h"

// Lengths are in samples. If your workflow sets max_segment_s or max_pause_s, put them in the second and third.
enum {
    RATE = 16000,
    LONGEST_PIECE = 20 * RATE,
    LONGEST_PAUSE = 2 * RATE,
    PAD = RATE / 2,  // kept on each side of speech
    FRAME = 512,     // the detector must be given one at a time
};

typedef struct {
    const SherpaOnnxOfflineRecognizer *recogniser;
    int is_whisper;
    const SherpaOnnxMultiChannelWave *wave;
    int64_t piece_start;  // of the piece that is growing
    int64_t speech_end;   // of its last speech, or 0 before the first
} Job;

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }

// The path lasts as long as the program.
static const char *in_package(const char *folder, const char *name) {
    size_t size = strlen(folder) + strlen(name) + 2;
    char *path = malloc(size);
    snprintf(path, size, "%s/%s", folder, name);
    return path;
}

static const SherpaOnnxOfflineRecognizer *load_recogniser(const char *folder, int is_whisper, const char *language) {
    SherpaOnnxOfflineRecognizerConfig config = {0};
    SherpaOnnxOfflineModelConfig *model = &config.model_config;
    if (is_whisper) {
        model->whisper.encoder = in_package(folder, "encoder.onnx");
        model->whisper.decoder = in_package(folder, "decoder.onnx");
        model->whisper.language = language;
    } else {
        model->transducer.encoder = in_package(folder, "encoder.onnx");
        model->transducer.decoder = in_package(folder, "decoder.onnx");
        model->transducer.joiner = in_package(folder, "joiner.onnx");
        model->model_type = "nemo_transducer";
    }
    model->tokens = in_package(folder, "tokens.txt");
    model->num_threads = 2;
    return SherpaOnnxCreateOfflineRecognizer(&config);
}

static const SherpaOnnxVoiceActivityDetector *load_detector(const char *folder) {
    SherpaOnnxVadModelConfig config = {0};
    config.silero_vad.model = in_package(folder, "silero_vad.onnx");
    config.silero_vad.threshold = 0.3f;
    config.silero_vad.min_silence_duration = 0.25f;
    config.silero_vad.min_speech_duration = 0.1f;
    config.silero_vad.max_speech_duration = 0.75f * LONGEST_PIECE / RATE;
    config.silero_vad.window_size = FRAME;
    config.sample_rate = RATE;
    return SherpaOnnxCreateVoiceActivityDetector(&config, 120);
}

static void hear(const Job *job, const float *samples, int32_t length) {
    const SherpaOnnxOfflineStream *stream = SherpaOnnxCreateOfflineStream(job->recogniser);
    if (job->is_whisper) {  // the usual 6 break off many languages' text
        SherpaOnnxOfflineStreamSetOption(stream, "max_tokens_per_second", "30");
    }
    SherpaOnnxAcceptWaveformOffline(stream, RATE, samples, length);
    SherpaOnnxDecodeOfflineStream(job->recogniser, stream);
    const SherpaOnnxOfflineRecognizerResult *result = SherpaOnnxGetOfflineStreamResult(stream);
    puts(result->text + strspn(result->text, " "));
    SherpaOnnxDestroyOfflineRecognizerResult(result);
    SherpaOnnxDestroyOfflineStream(stream);
}

// Speech that went on for too long without a pause is cut into equal parts.
static void end_piece(const Job *job, int64_t at_the_latest) {
    if (job->speech_end == 0) return;
    int64_t length = least(job->speech_end + PAD, at_the_latest) - job->piece_start;
    int64_t parts = (length + LONGEST_PIECE - 1) / LONGEST_PIECE;
    for (int64_t part = 0; part < parts; part++) {
        int64_t start = length * part / parts;
        int64_t end = length * (part + 1) / parts;
        hear(job, job->wave->samples[0] + job->piece_start + start, (int32_t)(end - start));
    }
}

// Joins neighbouring stretches of speech, and keeps a little silence round each piece.
static void add_speech(Job *job, int64_t start, int64_t end) {
    int is_first = job->speech_end == 0;
    int fits = start - job->speech_end <= LONGEST_PAUSE && end + PAD - job->piece_start <= LONGEST_PIECE;
    if (is_first || !fits) {
        int64_t middle_of_pause = is_first ? 0 : (job->speech_end + start) / 2;
        end_piece(job, middle_of_pause);
        job->piece_start = most(middle_of_pause, start - PAD);
    }
    job->speech_end = end;
}

static void take_speech(Job *job, const SherpaOnnxVoiceActivityDetector *detector) {
    while (!SherpaOnnxVoiceActivityDetectorEmpty(detector)) {
        const SherpaOnnxSpeechSegment *speech = SherpaOnnxVoiceActivityDetectorFront(detector);
        add_speech(job, speech->start, speech->start + speech->n);
        SherpaOnnxDestroySpeechSegment(speech);
        SherpaOnnxVoiceActivityDetectorPop(detector);
    }
}

static void transcribe(Job *job, const SherpaOnnxVoiceActivityDetector *detector) {
    const SherpaOnnxMultiChannelWave *wave = job->wave;
    for (int64_t start = 0; start + FRAME <= wave->num_samples; start += FRAME) {
        SherpaOnnxVoiceActivityDetectorAcceptWaveform(detector, wave->samples[0] + start, FRAME);
        if (wave->num_samples <= LONGEST_PIECE && SherpaOnnxVoiceActivityDetectorDetected(detector)) {
            hear(job, wave->samples[0], wave->num_samples);  // a short recording stays whole
            return;
        }
        take_speech(job, detector);
    }
    SherpaOnnxVoiceActivityDetectorFlush(detector);
    take_speech(job, detector);
    end_piece(job, wave->num_samples);
}

int main(int count, char **arguments) {
    if (count < 3) {
        fputs("usage: transcribe PACKAGE speech.wav [LANGUAGE]\n", stderr);
        return 2;
    }
    const char *folder = arguments[1];
    Job job = {0};
    job.wave = SherpaOnnxReadWaveMultiChannel(arguments[2]);
    if (!job.wave || job.wave->sample_rate != RATE || job.wave->num_channels != 1) {
        fprintf(stderr, "%s: give a WAV file with one channel, and %d samples a second.\n", arguments[2], RATE);
        return 2;
    }
    job.is_whisper = !SherpaOnnxFileExists(in_package(folder, "joiner.onnx"));
    job.recogniser = load_recogniser(folder, job.is_whisper, count > 3 ? arguments[3] : "");
    const SherpaOnnxVoiceActivityDetector *detector = load_detector(folder);
    if (!job.recogniser || !detector) return 1;  // sherpa-onnx has said why

    transcribe(&job, detector);

    SherpaOnnxDestroyVoiceActivityDetector(detector);
    SherpaOnnxDestroyOfflineRecognizer(job.recogniser);
    SherpaOnnxFreeMultiChannelWave(job.wave);
    return 0;
}
