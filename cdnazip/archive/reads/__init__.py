"""FASTQ in version 2 archives: BASES and READS frames. docs/format-2.md is their format."""
