"""Every alias and upgrade that keeps the programs and files of earlier releases working."""
