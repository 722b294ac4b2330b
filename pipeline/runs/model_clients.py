"""Asking a generative model about images: through Transformers, or an OpenAI-compatible server."""

import base64
import io
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from inspect import signature
from ipaddress import ip_address
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, cast
from urllib.parse import urlsplit

from pipeline.config.settings import Settings
from pipeline.errors import UserError
from pipeline.store.model_files import model_folder

if TYPE_CHECKING:
    import torch
    from PIL import Image

RETRIES, TIMEOUT_SECONDS = 6, 600


class Request(NamedTuple):
    key: str
    image: "Image.Image"
    prompt: str


class Reply(NamedTuple):
    """`cut` says that it reached `max_tokens`."""

    key: str
    text: str
    cut: bool


def is_loopback(address: str) -> bool:
    """Decided by the address alone. A name that only resolves to this machine does not count."""
    host = urlsplit(address).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class LocalModel:
    def __init__(self, settings: Settings, seed: int, device: "torch.device") -> None:
        import torch
        from transformers import AutoModelForImageTextToText, AutoProcessor
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.how, self.seed, folder = settings.generate, seed, model_folder(str(settings.model))
        try:
            self.processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
            self.model = AutoModelForImageTextToText.from_pretrained(
                folder,
                dtype="auto" if device.type == "cuda" else torch.float32,
                weights_only=True,
                trust_remote_code=False,
            )
        except (OSError, ValueError) as error:
            cause = " ".join(str(error).split())[:200]
            raise UserError(f"'{settings.model}' is no image-and-text model: {cause}") from None
        self.model.to(device).eval()
        self.processor.tokenizer.padding_side = "left"
        if hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = self.how.split_images
        self.last_encoded: tuple[Image.Image, Any] | None = None

    def _with_encoded_images(self, inputs: Any, batch: list[Request]) -> Any:
        """Replace the pixels by their features, encoding an image once for all its questions.

        The inputs stay as they are if the model packs its images together, as Qwen-VL does.
        """
        import torch
        from transformers.modeling_outputs import BaseModelOutputWithPooling

        if "mm_encoder_outputs" not in signature(self.model.forward).parameters:
            return inputs
        encode = self.model.base_model.get_image_features
        names = inputs.keys() & signature(encode).parameters.keys()
        if "pixel_values" not in names or any(len(inputs[x]) != len(batch) for x in names):
            return inputs
        features = []
        for row, request in enumerate(batch):
            if self.last_encoded is None or self.last_encoded[0] is not request.image:
                with torch.no_grad():
                    encoded = encode(**{x: inputs[x][[row]] for x in names}, return_dict=True)
                self.last_encoded = request.image, encoded
            if self.last_encoded[1].keys() - {"last_hidden_state", "pooler_output"}:
                return inputs
            features.append(self.last_encoded[1].pooler_output)
        joined = torch.cat(features) if torch.is_tensor(features[0]) else [*chain(*features)]
        rest = {name: value for name, value in inputs.items() if name not in names}
        image = BaseModelOutputWithPooling(pooler_output=cast(Any, joined))
        return rest | {"mm_encoder_outputs": {"image": image}}

    def ask(self, requests: list[Request]) -> Iterator[Reply]:
        import torch

        for start in range(0, len(requests), self.how.at_once):
            batch = requests[start : start + self.how.at_once]
            parts = (
                [{"type": "image", "image": x.image}, {"type": "text", "text": x.prompt}]
                for x in batch
            )
            inputs = self.processor.apply_chat_template(
                [[{"role": "user", "content": content}] for content in parts],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                padding=True,
            ).to(self.model.device, self.model.dtype)
            torch.manual_seed(int(batch[0].key, 16) + self.seed)
            sampling = {"temperature": self.how.temperature} if self.how.temperature else {}
            tokens = self.model.generate(
                **self._with_encoded_images(inputs, batch),
                max_new_tokens=self.how.max_tokens,
                do_sample=bool(sampling),
                **sampling,
            )[:, inputs["input_ids"].shape[1] :]
            ends = torch.tensor(
                self.model.generation_config.eos_token_id or [], device=tokens.device
            )
            texts = self.processor.batch_decode(tokens, skip_special_tokens=True)
            for request, text, ended in zip(
                batch, texts, torch.isin(tokens, ends).any(1), strict=True
            ):
                yield Reply(request.key, text.strip(), not ended)


class Server:
    def __init__(self, settings: Settings, seed: int) -> None:
        import openai

        self.settings, self.seed, self.key = settings, seed, os.environ.get("OPENAI_API_KEY")
        # Neither a proxy nor a redirect may take a request for this machine elsewhere.
        local = is_loopback(str(settings.endpoint))
        self.client = openai.OpenAI(
            base_url=settings.endpoint,
            api_key=self.key or "none",
            max_retries=RETRIES,
            timeout=TIMEOUT_SECONDS,
            http_client=openai.DefaultHttpxClient(trust_env=not local, follow_redirects=False),
        )

    def _ask(self, request: Request) -> Reply:
        request.image.save(png := io.BytesIO(), "png")
        url = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        how = self.settings.generate
        response = self.client.chat.completions.create(
            model=str(self.settings.model),
            messages=[
                {
                    "role": "user",
                    "content": [
                        {"type": "image_url", "image_url": {"url": url}},
                        {"type": "text", "text": request.prompt},
                    ],
                }
            ],
            max_tokens=how.max_tokens,
            temperature=how.temperature,
            seed=self.seed,
        )
        if not getattr(response, "choices", None):
            raise UserError("its answer is no chat completion")
        choice = response.choices[0]
        return Reply(request.key, choice.message.content or "", choice.finish_reason == "length")

    def ask(self, requests: list[Request]) -> Iterator[Reply]:
        """After a failure nothing more is sent, and the replies under way are still yielded."""
        from openai import OpenAIError

        failure = None
        with ThreadPoolExecutor(self.settings.generate.at_once) as pool:
            futures = [pool.submit(self._ask, request) for request in requests]
            for future in (x for x in as_completed(futures) if not x.cancelled()):
                try:
                    yield future.result()
                except (OpenAIError, UserError, ValueError) as error:
                    failure = failure or error
                    for other in futures:
                        other.cancel()
        if failure:
            cause = str(failure).replace(self.key, "KEY") if self.key else str(failure)
            raise UserError(
                f"{self.settings.endpoint} failed ({' '.join(cause.split())[:200]}). "
                "Its replies so far are kept"
            )
