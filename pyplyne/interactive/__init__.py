"""The REPL, the HTTP server with its client, and the Jupyter kernel. Importing the package loads none of them."""
