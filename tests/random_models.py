"""Tiny models with random weights, for testing logic."""

import json
import string

import tokenizers
import torch
import transformers

CTC_TOKENS = ["<pad>", "<s>", "</s>", "<unk>", "|", *string.ascii_uppercase, "'"]
WHISPER_TOKENS = "endoftext startoftranscript en de translate transcribe startoflm startofprev nospeech notimestamps"


def save_whisper(folder, seed=0, **changes):
    """Its text tokens are the 256 bytes."""
    torch.manual_seed(seed)
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens([f"<|{name}|>" for name in WHISPER_TOKENS.split()])
    transformers.WhisperTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    sizes = {"d_model": 32, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64, "max_target_positions": 32, "init_std": 0.1}
    sizes |= {"encoder_layers": 2, "decoder_layers": 1, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
    sizes |= dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), 256) | {"decoder_start_token_id": 257}
    sizes |= {"vocab_size": tokenizer.get_vocab_size() + 1501, "begin_suppress_tokens": None}
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(**(sizes | changes)))
    model.generation_config.update(suppress_tokens=list(range(257, sizes["vocab_size"])))
    model.generation_config.is_multilingual = True
    model.save_pretrained(folder)
    return folder


def save_ctc(folder, kind, large):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(CTC_TOKENS),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        conv_dim=[16] * 7,
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=2,
        initializer_range=0.2,
        feat_extract_norm="layer" if large else "group",
        do_stable_layer_norm=large,
        conv_bias=large,
    )
    model = transformers.AutoModelForCTC.from_config(config).eval()
    model.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(CTC_TOKENS)}))
    return model


class Crnn(torch.nn.Module):
    """Takes [batch, 1, 8, width] and gives [width / 2, batch, 5]."""

    def __init__(self, recurrent=torch.nn.LSTM):
        super().__init__()
        torch.manual_seed(0)
        self.convolutions = torch.nn.Sequential(
            torch.nn.Conv2d(1, 4, 3, padding=1),
            torch.nn.ReLU(),
            torch.nn.MaxPool2d(2),
            torch.nn.Conv2d(4, 6, (4, 3), padding=(0, 1)),
        )
        self.recurrent = torch.nn.ModuleList(recurrent(6, 7, bidirectional=True) for _ in range(2))
        self.linear = torch.nn.ModuleList(torch.nn.Linear(14, width) for width in (6, 5))

    def forward(self, image):
        x = self.convolutions(image).squeeze(2).permute(2, 0, 1)
        for recurrent, linear in zip(self.recurrent, self.linear, strict=True):
            x, _ = recurrent(x)
            steps, batch, width = x.shape
            x = linear(x.view(steps * batch, width)).view(steps, batch, -1)
        return x


def export(model, example, path, name, dynamic=None):
    """As users do, with PyTorch's own exporter."""
    axes = dynamic and {name: dynamic}
    torch.onnx.export(
        model.eval(), (example,), path, input_names=[name], output_names=["logits"], dynamic_axes=axes, dynamo=False
    )
    return path
