"""MiniGrid and BabyAI, which name nothing but their mission."""
