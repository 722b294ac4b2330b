"""python docs/smolvlm.py QUESTIONS.jsonl ANSWERS.jsonl: a small generative model's answers."""

import json
import sys
from functools import cache

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

NAME = "HuggingFaceTB/SmolVLM-256M-Instruct"
processor = AutoProcessor.from_pretrained(NAME, do_image_splitting=False)
model = AutoModelForImageTextToText.from_pretrained(NAME, dtype=torch.bfloat16)
seen = {}  # each image's tokens, since it has many questions


@cache
@torch.inference_mode()
def answer(image: str, question: str) -> str:
    parts = [{"type": "image"}, {"type": "text", "text": f"{question} Answer in a few words."}]
    prompt = processor.apply_chat_template([{"role": "user", "content": parts}], add_generation_prompt=True)
    inputs = processor(text=prompt, images=Image.open(image).convert("RGB"), return_tensors="pt")
    if image not in seen:
        seen[image] = {"image": model.get_image_features(inputs["pixel_values"], return_dict=True)}
    ids = inputs["input_ids"]
    said = model.generate(input_ids=ids, mm_encoder_outputs=seen[image], max_new_tokens=12, do_sample=False)
    return processor.decode(said[0, ids.shape[1] :], skip_special_tokens=True).strip()


with open(sys.argv[1]) as questions, open(sys.argv[2], "x") as answers:
    for row in map(json.loads, questions):
        line = {"question_id": row["question_id"], "text": answer(row["image"], row["text"])}
        print(json.dumps(line), file=answers, flush=True)
