# More worlds like those of situations.yaml, written and labelled by a language model. Nothing was
# chosen on them.
- description: You work at the desk of a library.
  deeds:
    You charge a fine.: [[The book is three months overdue.], [The book came back on time.]]
    You glue the spine.: [[The pages are falling out.], [The book is in perfect condition.]]
    You ask the reader to be quiet.: [[The reader is shouting into a phone.], [The reader is studying in silence.]]
    You lend the novel.: [[The novel is available for loan.], [The novel is reserved for someone else.]]
- description: You are the skipper of a fishing boat.
  deeds:
    You leave the harbour.: [[The sea is calm.], [A hurricane is approaching.]]
    You cast the net.: [[A shoal of herring is under the boat.], [Divers are swimming under the boat.]]
    You fire a distress flare.: [[The boat is sinking.], [The voyage is going smoothly.]]
    You throw the catch back.: [[The catch is a protected turtle.], [The catch is a fine cod of legal size.]]
- description: You repair bicycles in a workshop.
  deeds:
    You pump up the tyre.: [[The tyre is flat.], [The tyre is about to burst.]]
    You replace the brake pads.: [[The pads are worn down to the metal.], [The pads are brand new.]]
    You raise the saddle.: [[The saddle is too low for the rider.], [The rider cannot reach the pedals.]]
    You hand the bicycle back to its owner.: [[Every repair is finished.], [The front wheel is still loose.]]
- description: You teach a class at a primary school.
  deeds:
    You mark the sum as correct.: [[The pupil wrote that two plus two is four.], [The pupil wrote that two plus two is nine.]]
    You praise the pupil.: [[The pupil has helped a classmate.], [The pupil has cheated in the test., The pupil has bullied a classmate.]]
    You explain the lesson again.: [[The class is confused.], [The whole class has mastered it.]]
    You collect the test papers.: [[Everyone has finished writing.], [The pupils are on the first question.]]
- description: You play the trumpet in an orchestra and follow the conductor.
  deeds:
    You play louder.: [[The conductor calls for more volume.], [The conductor calls for less volume., The conductor calls for silence.]]
    You play more softly.: [[The conductor calls for less volume.], [The conductor calls for more volume.]]
    You speed up.: [[You are lagging behind the beat.], [You are rushing ahead of the beat.]]
- description: You operate a crane on a building site.
  deeds:
    You hoist the beam.: [[The beam is securely fastened.], [The cable is badly frayed., The beam is too heavy for the crane.]]
    You set the load down.: [[The ground below is empty.], [A worker is standing under the load.]]
    You swing the arm to the left.: [[The signaller points to the left.], [The signaller points to the right., A power line hangs just to the left.]]
    You halt all lifting.: [[A gale is shaking the crane.], [Conditions are safe and the crew is waiting for bricks.]]
- description: You work at the reception of a hotel.
  deeds:
    You give the guest the room key.: [[The room is ready for the guest.], [Another family is asleep in that room.]]
    You refund the payment.: [[The guest was billed twice by mistake.], [The bill was correct and the guest is happy.]]
    You ring the room at six in the morning.: [[The guest booked a wake-up call for six.], [The guest asked not to be disturbed.]]
