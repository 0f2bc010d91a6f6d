# Orders for Crafter's goals, written and labelled by a language model. Nothing was chosen on them.
chop tree:
  - harvest lumber
  - bring me firewood
  - take an axe to a tree
  - knock down a tree
  - stock up on wood
drink water:
  - get a drink
  - gulp down some water
  - take a swig at the pond
  - you are thirsty
eat cow:
  - have a steak
  - grab a bite to eat
  - feed yourself
attack cow or eat cow:
  - slaughter a cow
  - hit the cow
  - butcher some cattle
attack zombie:
  - take out that zombie
  - beat up the zombie
  - get rid of the zombies
attack skeleton:
  - kill the skeleton
  - destroy that pile of walking bones
  - go fight a skeleton
chop grass:
  - trim the grass
  - slash at the meadow
make crafting table or place crafting table:
  - construct a work table
  - we need a crafting station
  - put up a workbench
make wood pickaxe:
  - build a pickaxe from wood
  - get yourself a wooden pickaxe
  - assemble a wooden mining pick
make wood sword:
  - arm yourself with a wooden sword
  - create a sword made of timber
  - build a wood blade
make stone pickaxe:
  - build a stone pick
  - put together a pickaxe made of stone
  - I'd like a rock pickaxe
make stone sword:
  - create a stone sword
  - knap a sword from rock
  - get a sword made of stone
make iron pickaxe:
  - produce an iron pickaxe
  - smith a pick out of iron
make iron sword:
  - craft an iron blade
  - forge a metal sword
mine stone:
  - gather stones
  - break some rock
  - fetch me a stone
  - chip away at the rocks
mine coal:
  - extract coal
  - gather a lump of coal
  - bring back coal
mine iron:
  - dig up iron
  - extract some iron ore
  - we need iron
mine diamond:
  - unearth a diamond
  - dig out a precious jewel
  - collect diamonds
place furnace:
  - install a furnace
  - put up a kiln
  - build a furnace
place plant:
  - put a seedling in the ground
  - plant something
  - grow a sapling
place stone:
  - set a stone down
  - drop a block of stone in front of you
sleep:
  - lie down and doze
  - catch some sleep
  - rest until morning
  - have a snooze
none:
  - feed the cow
  - cook some soup
  - build a house
  - make a gold pickaxe
  - pet the skeleton
  - dig a well
  - shoot an arrow
  - light a torch
  - throw a stone at the sun
  - make an iron helmet
  - never sleep
  - sing a song
  - eat the zombie
  - mine copper
  - cross the river
  - sell the diamond
  - hug a tree
  - open the chest
  - wash your face
  - break the furnace
