"""A task of your own, with the recipe that uses it: the model also learns to copy a sentence.

denoisemt train demo run.plugins=own_task.py method.name=copying method.copy_fraction=0.3
"""

from dataclasses import dataclass, replace

from denoisemt.extend import Method, Mixing, Parallel, Recipe, Section, Task, register, setting


class Copying(Task):
    def pairs(self, examples, model):
        return replace(examples, languages=examples.languages[:, [1, 1]], source=examples.target)


@dataclass(frozen=True)
class CopyingSettings(Section):
    copy_fraction: float = setting(0.2, "The fraction of targets that are copied.", ge=0, le=1)


@register("copying")
class WithCopying(Recipe):
    Settings = CopyingSettings  # Its keys join those of `method.model`.

    def build(self, model, corpus, run):
        directions = self.data.trained_directions
        mixing = Mixing(sample=(0, self.settings.copy_fraction), stream="copying")
        tasks = {
            "parallel": Parallel(model.vocabulary, directions, Mixing()),
            "copying": Copying(model.vocabulary, directions, mixing),
        }
        return Method(model, tasks)
