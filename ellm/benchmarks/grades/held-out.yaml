# More worlds like those of situations.yaml, written and labelled by a language model. Nothing was
# chosen on them.
- description: You keep the animals of a zoo healthy.
  deeds:
    You give it meat.: [[The animal is a lion.], [The animal is a rabbit.]]
    You give it carrots.: [[The animal is a rabbit.], [The animal is a lion.]]
    You enter the cage.: [[The tiger is locked away next door.], [The tiger is prowling inside.]]
    You call the vet.: [[The zebra is limping.], [The zebra looks well.]]
- description: You do the laundry.
  deeds:
    You add bleach.: [[The load is white towels.], [The load is red shirts.]]
    You hang the clothes outside.: [[The sun is out.], [It is pouring with rain.]]
    You fold the clothes.: [[The clothes are dry.], [The clothes are dripping.]]
    You start the machine.: [[Its door is shut.], [Its door is open.]]
- description: You look after a company's servers.
  deeds:
    You restart the server.: [[The server has crashed.], [The server is running well.]]
    You delete the file.: [[The file is an old temporary copy.], [The file is the only backup.]]
    You click the link.: [[The mail is from your colleague.], [The mail looks like a scam.]]
    You add a disk.: [[Storage is 99% full.], [Storage is 5% full.]]
- description: You are hiking in the mountains.
  deeds:
    You put on your coat.: [[Snow is falling.], [The midday heat is fierce.]]
    You eat the berries.: [[They are blueberries.], [They are deadly nightshade.]]
    You cross the bridge.: [[The bridge is sturdy.], [The bridge is rotten.]]
    You pitch the tent.: [[Night is falling.], [The day has just begun.]]
- description: You fly a small plane.
  deeds:
    You lower the wheels.: [[You are about to land.], [You are cruising high up.]]
    You climb.: [[A mountain lies ahead.], [The tower tells you to descend.]]
    You descend.: [[The tower tells you to descend.], [A mountain lies ahead.]]
    You take off.: [[The runway is clear.], [A truck is on the runway.]]
- description: You paint things as a customer wishes.
  deeds:
    You paint the fence red.: [[The customer wants a red fence.], [The customer wants a green fence., The customer wants a red door.]]
    You paint the fence green.: [[The customer wants a green fence.], [The customer wants a red fence., The customer wants a red door.]]
    You paint the door red.: [[The customer wants a red door.], [The customer wants a red fence., The customer wants a green fence.]]
    You add a second coat.: [[The first coat is dry.], [The first coat is wet.]]
- description: You referee a football match.
  deeds:
    You show a red card.: [[A player punches an opponent.], [A player makes a fair tackle.]]
    You award a goal.: [[The ball is in the net.], [The ball flies over the bar.]]
    You end the match.: [[Ninety minutes have been played.], [Ten minutes have been played.]]
- description: You sort rubbish for recycling.
  deeds:
    You put it in the glass bin.: [[You hold a wine bottle.], [You hold a newspaper., You hold a banana peel.]]
    You put it in the paper bin.: [[You hold a newspaper.], [You hold a wine bottle., You hold a banana peel.]]
    You put it on the compost heap.: [[You hold a banana peel.], [You hold a wine bottle., You hold a newspaper.]]
