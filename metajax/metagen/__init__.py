from metajax.metagen.inference import Fit, infer
from metajax.metagen.model import paper_model
from metajax.metagen.online import Estimate, State, init, step
from metajax.metagen.simulation import Simulation, simulate
from metajax.metagen.validation import Status
