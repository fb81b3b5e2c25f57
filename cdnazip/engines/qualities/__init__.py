"""The context model of FASTQ qualities."""
