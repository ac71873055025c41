"""Silero VAD 6.3, by the Silero Team, under the MIT licence in LICENSE.txt."""
