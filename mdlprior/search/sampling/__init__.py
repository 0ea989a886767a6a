class Sampling: name="sample"
