#nullable enable

namespace Cellmesh.Wire
{
    using System;
    using System.Collections.Generic;

    /// <summary>The number of the last event that the client has had from one series.</summary>
    internal readonly struct Ack
    {
        public readonly Part Part;

        /// <summary>Only for <see cref="Part.Watched"/>.</summary>
        public readonly EntityId Entity;
        public readonly ulong Event;

        public Ack(Part part, EntityId entity, ulong lastEvent)
        {
            Part = part;
            Entity = entity;
            Event = lastEvent;
        }
    }

    /// <summary>What a ping acknowledges to the server. It is immutable, because the thread that pings reads it.</summary>
    internal sealed class AckState
    {
        public static readonly AckState BeforeWelcome = new AckState(Array.Empty<Ack>(), 0, false);
        public readonly IReadOnlyList<Ack> Acks;
        public readonly uint Turn;
        public readonly bool Welcomed;

        public AckState(IReadOnlyList<Ack> acks, uint turn, bool welcomed)
        {
            Acks = acks;
            Turn = turn;
            Welcomed = welcomed;
        }
    }
}
