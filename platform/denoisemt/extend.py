"""All that a plug-in needs to add a model, a noise process, or a task with its recipe."""

from denoisemt.base.plugins import load_plugins
from denoisemt.base.randomness import Draws, categorical
from denoisemt.base.registry import register
from denoisemt.base.settings.fields import Section, setting
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD, Vocabulary
from denoisemt.models.base import IMPOSSIBLE, Encoded, Loss, Model, ModelSettings
from denoisemt.models.diffusion.noise import Noise
from denoisemt.models.layers.encoder_decoder import EncoderDecoder, EncoderDecoderSettings
from denoisemt.models.layers.search import SearchSettings
from denoisemt.training.method import Method
from denoisemt.training.recipes.base import Recipe
from denoisemt.training.tasks.back_translation import BackTranslation
from denoisemt.training.tasks.base import Mixing, Task
from denoisemt.training.tasks.denoising import Denoising
from denoisemt.training.tasks.noise import WordNoise
from denoisemt.training.tasks.parallel import Parallel

__all__ = [
    "IMPOSSIBLE",
    "PAD",
    "BackTranslation",
    "Batch",
    "Denoising",
    "Draws",
    "Encoded",
    "EncoderDecoder",
    "EncoderDecoderSettings",
    "Loss",
    "Method",
    "Mixing",
    "Model",
    "ModelSettings",
    "Noise",
    "Parallel",
    "Recipe",
    "SearchSettings",
    "Section",
    "Task",
    "Vocabulary",
    "WordNoise",
    "categorical",
    "load_plugins",
    "register",
    "setting",
]
