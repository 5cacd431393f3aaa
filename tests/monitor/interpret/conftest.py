import pytest
import torch
from transformers import AutoModelForCausalLM

from monitor import Options
from monitor.grounding.embedder import Embedder
from monitor.grounding.options import IndexSettings
from monitor.interpret.corpus import read_corpus, sample
from monitor.interpret.model import LanguageModel
from monitor.interpret.steering import Steering


@pytest.fixture(scope="session")
def model(tiny_monitor):
    return LanguageModel.reader_of(tiny_monitor.profile.manifest.reader, Options(device="cpu"))


@pytest.fixture(scope="session")
def steering(model, tiny_monitor):
    return Steering(model, tiny_monitor.profile)


@pytest.fixture
def plain_model(tiny_monitor):
    """The same weights in Transformers alone, for direct computations. A test may leave hooks on it."""
    with torch.no_grad():
        yield AutoModelForCausalLM.from_pretrained(tiny_monitor.encoder.folder).eval()


@pytest.fixture(scope="session")
def windows(tiny_monitor):
    return sample(tiny_monitor, tokens=3000)


@pytest.fixture(scope="session")
def corpus(tiny_monitor, windows, tmp_path_factory):
    return read_corpus(tiny_monitor, windows, tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def embedder():
    return Embedder(IndexSettings().small_embedder, "cpu")
