"""The backend for any server with OpenAI's interface."""
