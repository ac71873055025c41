"""A tiny Parakeet with random weights, saved as transformers saves one."""

import string

import tokenizers
import torch
from safetensors.torch import save_file
from transformers import ParakeetEncoder, ParakeetEncoderConfig

from helpers import write_json

PIECES = ["<unk>", "<pad>", "\u2581", ".", *string.ascii_lowercase, *(f"\u2581{each}" for each in "abcdefgh"), "\u0436"]
BLANK = len(PIECES)
WIDTH, DECODER_WIDTH, DURATIONS = 48, 24, [0, 1, 2, 3, 4]


def save_parakeet(folder, kind="tdt", **changes):
    """As the real ones, the TDT model has no biases in its blocks, and the CTC model scales its input."""
    torch.manual_seed(0)
    is_ctc = kind == "ctc"
    encoder = {"hidden_size": WIDTH, "intermediate_size": 80, "num_hidden_layers": 2, "num_attention_heads": 2}
    encoder |= {"num_mel_bins": 40, "subsampling_conv_channels": 12, "initializer_range": 0.15}
    encoder |= dict.fromkeys(("attention_bias", "convolution_bias", "scale_input"), is_ctc) | changes
    modules = {"encoder": ParakeetEncoder(ParakeetEncoderConfig(**encoder))}
    config = {"model_type": f"parakeet_{kind}", "vocab_size": BLANK + 1, "encoder_config": encoder}
    if is_ctc:
        modules["ctc_head"] = torch.nn.Conv1d(WIDTH, BLANK + 1, 1)
        config["pad_token_id"] = BLANK
    else:
        modules |= _transducer()
        config |= {"blank_token_id": BLANK, "pad_token_id": 1, "durations": DURATIONS, "max_symbols_per_step": 10}
        config |= {"decoder_hidden_size": DECODER_WIDTH, "num_decoder_layers": 2}
    subsampling = modules["encoder"].subsampling
    for layer in [*subsampling.layers, subsampling.linear]:
        if hasattr(layer, "weight"):  # or the audio would hardly reach the blocks
            torch.nn.init.kaiming_normal_(layer.weight)
    with torch.no_grad():  # what changes along the mel bins also changes in time
        by_channel = subsampling.linear.weight.view(WIDTH, encoder["subsampling_conv_channels"], -1)
        by_channel -= by_channel.mean(dim=2, keepdim=True)
        by_channel *= 10
    tensors = {f"{name}.{key}": each for name, module in modules.items() for key, each in module.state_dict().items()}
    for tensor in tensors.values():
        if tensor.ndim == 1:  # norms and biases start at values that would hide a mistake
            tensor += 0.2 * torch.rand_like(tensor) - 0.1

    folder.mkdir(parents=True)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    write_json(folder / "config.json", config)
    _save_processor(folder, is_ctc, encoder["num_mel_bins"])
    if not is_ctc:
        durations = list(range(BLANK + 1, BLANK + 1 + len(DURATIONS)))
        write_json(folder / "generation_config.json", {"decoder_start_token_id": BLANK, "suppress_tokens": durations})
    (folder / "README.md").write_text("---\nlicense: cc-by-4.0\nlanguage:\n- en\n- ru\ntags:\n- speech\n---\n", "utf-8")
    return folder


def _transducer():
    joint, projector = torch.nn.Linear(DECODER_WIDTH, BLANK + 1 + len(DURATIONS)), torch.nn.Linear(*[DECODER_WIDTH] * 2)
    with torch.no_grad():
        joint.weight *= 5
        projector.weight *= 6
        joint.weight -= joint.weight.mean(dim=1, keepdim=True)
        joint.bias[BLANK] = 1
        joint.bias[BLANK + 1 :] = torch.tensor([-1.5, 1, 0.5, 0, 0])
    return {
        "encoder_projector": torch.nn.Linear(WIDTH, DECODER_WIDTH),
        "decoder.embedding": torch.nn.Embedding(BLANK + 1, DECODER_WIDTH),
        "decoder.lstm": torch.nn.LSTM(DECODER_WIDTH, DECODER_WIDTH, 2),
        "decoder.decoder_projector": projector,
        "joint.head": joint,
    }


def _save_processor(folder, is_ctc, mel_bins):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({piece: index for index, piece in enumerate(PIECES)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = tokenizers.pre_tokenizers.Metaspace(), tokenizers.decoders.Metaspace()
    blank = "<nothing>" if is_ctc else "<blank>"
    tokenizer.add_special_tokens(["<unk>", "<pad>", blank])
    tokenizer.save(str(folder / "tokenizer.json"))
    pad = blank if is_ctc else "<pad>"
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "ParakeetTokenizer", "pad_token": pad})
    features = {"feature_extractor_type": "ParakeetFeatureExtractor", "feature_size": mel_bins}
    if is_ctc:
        write_json(folder / "preprocessor_config.json", features | {"processor_class": "ParakeetProcessor"})
    else:
        content = {"feature_extractor": features, "processor_class": "ParakeetProcessor"}
        write_json(folder / "processor_config.json", content)
