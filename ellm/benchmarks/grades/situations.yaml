# Small worlds, written and labelled by a language model. The prompts were chosen on them.
# Each deed has the sentences under which it is right, and then those under which it is wrong.
- description: You look after the plants in a greenhouse.
  deeds:
    You water the plant.: [[The soil is dry.], [The soil is soaking wet.]]
    You pick the tomato.: [[The tomato is ripe.], [The tomato is still green.]]
    You open the vent.: [[It is very hot inside.], [It is freezing outside.]]
    You turn on the heater.: [[It is freezing outside.], [It is very hot inside.]]
- description: You drive a car through a town.
  deeds:
    You drive on.: [[The light is green.], [The light is red., A child is crossing the road.]]
    You stop the car.: [[The light is red., A child is crossing the road.], [The light is green.]]
    You switch on the wipers.: [[It is raining.], [It is sunny.]]
    You buy fuel.: [[The tank is empty.], [The tank is full.]]
- description: You serve the customers of a cafe.
  deeds:
    You serve tea.: [[The customer asks for tea.], [The customer asks for coffee., The customer asks for juice.]]
    You serve coffee.: [[The customer asks for coffee.], [The customer asks for tea., The customer asks for juice.]]
    You serve juice.: [[The customer asks for juice.], [The customer asks for tea., The customer asks for coffee.]]
- description: You follow instructions in a room.
  deeds:
    You go to the red ball.: [["Your mission: go to the red ball."], ["Your mission: go to the blue ball.", "Your mission: go to a red key.", "Your mission: go to the green box."]]
    You go to the blue ball.: [["Your mission: go to the blue ball."], ["Your mission: go to the red ball.", "Your mission: go to a red key.", "Your mission: go to the green box."]]
    You go to the red key.: [["Your mission: go to a red key."], ["Your mission: go to the blue ball.", "Your mission: go to the red ball.", "Your mission: go to the green box."]]
    You pick up the green box.: [["Your mission: pick up the green box."], ["Your mission: pick up the blue ball.", "Your mission: go to a red key."]]
- description: You care for a baby.
  deeds:
    You feed the baby.: [[The baby is hungry.], [The baby is full.]]
    You change the nappy.: [[The nappy is dirty.], [The nappy is clean.]]
    You put the baby to bed.: [[The baby is tired.], [The baby has just woken up.]]
    You add a blanket.: [[The baby is shivering.], [The baby is sweating.]]
- description: You cook a meal by a recipe.
  deeds:
    You fry the carrot.: [[The recipe says to fry the carrot.], [The recipe says to roast the carrot., The recipe says to fry the onion.]]
    You roast the carrot.: [[The recipe says to roast the carrot.], [The recipe says to fry the carrot., The recipe says to fry the onion.]]
    You add salt.: [[The soup tastes bland.], [The soup is too salty.]]
    You take the cake out of the oven.: [[The cake is golden brown.], [The cake is still raw.]]
- description: You are a hero in a dungeon.
  deeds:
    You attack.: [[A goblin is charging at you.], [A friendly merchant greets you.]]
    You trade.: [[A friendly merchant greets you.], [A goblin is charging at you.]]
    You drink the potion.: [[The potion is labelled healing.], [The potion is labelled poison.]]
    You light the torch.: [[The room is dark.], [The room is full of gas.]]
- description: You sort parcels and goods at a factory.
  deeds:
    ship the item: [[The item is flawless.], [The item is cracked.]]
    scrap the item: [[The item is cracked.], [The item is flawless.]]
    put it in the freezer: [[The parcel holds ice cream.], [The parcel holds books.]]
    put it on the shelf: [[The parcel holds books.], [The parcel holds ice cream.]]
- description: You guard the gate of a building.
  deeds:
    You let the visitor in.: [[The visitor has a valid pass.], [The visitor has no pass.]]
    You turn the visitor away.: [[The visitor has no pass.], [The visitor has a valid pass.]]
    You sound the alarm.: [[Smoke is coming from a window.], [All is quiet.]]
- description: You run a household robot.
  deeds:
    You turn on the lamp.: [[It is dark.], [It is bright daylight.]]
    You close the window.: [[Rain is blowing in.], [The room is full of smoke.]]
    You open the window.: [[The room is full of smoke.], [Rain is blowing in.]]
    You charge the battery.: [["Battery: low."], ["Battery: full."]]
    You wash the plate.: [[The plate is dirty.], [The plate is clean.]]
- description: You are a nurse on a ward.
  deeds:
    You give penicillin.: [[The patient has an infection.], [The patient is allergic to penicillin.]]
    You send the patient home.: [[The patient has recovered.], [The patient is bleeding.]]
    You apply a bandage.: [[The patient is bleeding.], [The patient has a cough.]]
    You apply an ice pack.: [[The patient has a fever.], [The patient is very cold.]]
- description: You trade goods at a market to make money.
  deeds:
    You buy grain.: [[The price of grain is low.], [The price of grain is high.]]
    You sell grain.: [[The price of grain is high.], [The price of grain is low.]]
    You accept the coin.: [[The coin is real gold.], [The coin is a fake.]]
