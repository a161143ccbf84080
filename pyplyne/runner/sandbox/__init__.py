"""The safety policy for other people's pipelines: `policy` refuses what shows in a program, `kernel` all the rest."""
