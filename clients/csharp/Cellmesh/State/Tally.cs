#nullable enable

namespace Cellmesh.State
{
    using System.Collections.Generic;
    using Cellmesh.Wire;

    /// <summary>Counts the events of each series, so that those which a resume brings again are taken only once.</summary>
    internal sealed class Tally
    {
        /// <summary><c>Next</c> is 0 until a reset numbers the events, and in a session that cannot resume it stays so.</summary>
        private readonly Dictionary<(Part, EntityId), (ulong Next, ulong Last)> counts =
            new Dictionary<(Part, EntityId), (ulong, ulong)>();

        /// <summary>The frame's events that the client has not had yet.</summary>
        public List<Event> Take(Frame frame)
        {
            var (key, fresh) = ((frame.Part, frame.Entity), new List<Event>());
            var (next, last) = counts.GetValueOrDefault(key);
            if (frame.Reset) next = frame.FirstEvent;
            foreach (var body in frame.Events)
            {
                var number = next == 0 ? 0 : next++;
                if (number != 0 && number <= last) continue;
                last = number;
                if (body is not null) fresh.Add(body);
            }
            if (frame.EndsWatch) counts.Remove(key);
            else counts[key] = (next, last);
            return fresh;
        }

        public void HandOver()
        {
            counts.Remove((Part.Avatar, default));
            counts.Remove((Part.Cell, default));
        }

        /// <summary>A watch that a resume has not brought back is left out, for it may never return.</summary>
        public List<(Part, EntityId, ulong)> Acks(IReadOnlyDictionary<EntityId, Replica> watched)
        {
            var acks = new List<(Part, EntityId, ulong)>();
            foreach (var ((part, entity), (_, last)) in counts)
            {
                if (last > 0 && (part != Part.Watched || watched.ContainsKey(entity))) acks.Add((part, entity, last));
            }
            return acks;
        }
    }
}
