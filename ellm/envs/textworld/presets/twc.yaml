# TextWorld Commonsense: put three objects where they belong, in one room.
steps: 200k
env:
  name: textworld
  variant: twc
  description: You tidy up a house, and put each object where it usually belongs.
  parameters: numLocations=1,numItemsToPutAway=3,includeDoors=0,limitInventorySize=0
  fold: test
  moves: 20
