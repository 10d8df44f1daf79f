#nullable enable

namespace Cellmesh.State
{
    using System.Collections.Generic;
    using Cellmesh.Wire;

    // Delivers each event, which is a reply or a call from the server, exactly once across resumes.
    //
    // The server numbers the events of each series of frames, and keeps them until a ping acknowledges them. After a resume it
    // sends the unacknowledged ones again, and the client may have had some of those.
    //
    // | State of a series | Known by        | Its events                                               |
    // |-------------------|-----------------|----------------------------------------------------------|
    // | unnumbered        | NextNumber is 0 | Are all delivered. A session that cannot resume stays so |
    // | numbered          | NextNumber > 0  | Are delivered if their number is above LastDelivered     |
    //
    // A frame with Reset sets NextNumber, perhaps to a lower one. LastDelivered outlasts that, and so a resume. Both are
    // forgotten when the series ends: at a handover for the cell and avatar parts, and at the end of a watch.
    internal sealed class EventDeduplicator
    {
        /// <summary>The entity is the default one for all but a watched part.</summary>
        private readonly Dictionary<(Part Part, EntityId Entity), Sequence> sequences = new Dictionary<(Part, EntityId), Sequence>();

        /// <summary>The frame's events that the client has not had yet.</summary>
        public List<Event> TakeNew(Frame frame)
        {
            var key = (frame.Part, frame.Entity);
            var sequence = sequences.GetValueOrDefault(key);
            if (frame.Reset) sequence.NextNumber = frame.FirstEvent;

            var newEvents = new List<Event>();
            foreach (var body in frame.Events)
            {
                var number = sequence.NextNumber;
                if (number != 0)
                {
                    sequence.NextNumber++;
                    if (number <= sequence.LastDelivered) continue;
                }
                sequence.LastDelivered = number;
                if (body is not null) newEvents.Add(body);
            }

            if (frame.EndsWatch) sequences.Remove(key);
            else sequences[key] = sequence;
            return newEvents;
        }

        public void HandOver()
        {
            sequences.Remove((Part.Avatar, default));
            sequences.Remove((Part.Cell, default));
        }

        /// <summary>A watch that a resume has not brought back is left out, because it may have ended for good.</summary>
        public List<Ack> Acks(IReadOnlyDictionary<EntityId, Replica> watched)
        {
            var acks = new List<Ack>();
            foreach (var (key, sequence) in sequences)
            {
                var isLive = key.Part != Part.Watched || watched.ContainsKey(key.Entity);
                if (isLive && sequence.LastDelivered > 0) acks.Add(new Ack(key.Part, key.Entity, sequence.LastDelivered));
            }
            return acks;
        }

        private struct Sequence
        {
            public ulong NextNumber;
            public ulong LastDelivered;
        }
    }
}
