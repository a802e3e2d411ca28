"""How the cost of `infer` grows when one size at a time leaves the study's setting."""

from benchmarks import metagen_data as data
from benchmarks.measure import compiled, fastest
from metajax import metagen

BASE = {"systems": 512, "scenes": 75, "categories": 5, "frames": 10, "particles": None}


def run(quick):
    rows = []
    for method, particles in {"smc": 80, "paper": 1000, "em": None}.items():
        changes = [{}, {"systems": 5120}, {"scenes": 750}, {"frames": 10_000}, {"categories": 80}]
        changes += [{"systems": 1}] + ([{"particles": particles}] if particles else [])
        for change in [{"systems": 2}] if quick else changes:
            compile_seconds, cost = _measure(method, **BASE | change)
            rows.append(
                {
                    "method": method,
                    "change": ", ".join(f"{value:,} {name}" for name, value in change.items()),
                    "compile_s": compile_seconds,
                    "cpu_s": cost.cpu,
                    "wall_s": cost.wall,
                }
            )
        if quick:
            break
    return rows


def _measure(method, systems, scenes, categories, frames, particles):
    model = metagen.paper_model(frames=(frames, frames))
    truth = data.simulate(systems, model, scenes=scenes, categories=categories)
    function = data.batched(
        lambda fit: (fit.false_alarm, fit.miss, fit.presence, fit.worlds),
        batch_size=min(systems, 16 if categories > 20 else data.BATCH_SIZE),
        method=method,
        particles=particles,
    )
    compile_seconds, job = compiled(function, data.inputs(truth))
    return compile_seconds, fastest({"": job}, 2)[""][0]
