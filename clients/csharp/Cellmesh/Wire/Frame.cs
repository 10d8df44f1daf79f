#nullable enable

namespace Cellmesh.Wire
{
    using System;
    using System.Collections.Generic;
    using System.IO;

    internal sealed class Frame : ServerMessage
    {
        public readonly Part Part;
        public readonly ulong Tick;
        public readonly ulong LastCall;
        public readonly bool Reset;
        public readonly Schema? Schema;
        public readonly SpaceInfo? Space;
        public readonly List<uint> Leaves = new List<uint>();
        public readonly List<Enter> Enters = new List<Enter>();
        public readonly ReadOnlyMemory<byte> Moves;
        public readonly List<Update> Updates = new List<Update>();

        /// <summary>Null stands for an event from a newer Cellmesh, which has a number all the same.</summary>
        public readonly List<Event?> Events = new List<Event?>();
        public readonly EntityId Entity;
        public readonly ulong FirstEvent;

        public Frame(ProtoReader field)
        {
            var entity = ReadOnlyMemory<byte>.Empty;
            while (field.Next())
            {
                switch (field.Number)
                {
                    case 1: Part = (Part)field.UInt32; break;
                    case 2: Tick = field.UInt64; break;
                    case 3: LastCall = field.UInt64; break;
                    case 4: Reset = field.Bool; break;
                    case 5: Schema = new Schema(field.Message); break;
                    case 6: Space = ReadSpace(field.Message); break;
                    case 7: field.AddTo(Leaves); break;
                    case 8: Enters.Add(new Enter(field.Message)); break;
                    case 9: Moves = field.Bytes; break;
                    case 10: Updates.Add(new Update(field.Message)); break;
                    case 11: Events.Add(Event.Read(field.Message)); break;
                    case 12: entity = field.Bytes; break;
                    case 13: FirstEvent = field.UInt64; break;
                }
            }
            if (Part == Part.Watched) Entity = EntityId.Read(entity.Span);
        }

        /// <summary>The entity that the series is from, if this frame brings it.</summary>
        public EntityId? Source => Enters.Find(enter => enter.ShortId == 0)?.Entity;

        public bool EndsWatch => Part == Part.Watched && (Reset || Leaves.Contains(0)) && Source is null;

        private static SpaceInfo ReadSpace(ProtoReader field)
        {
            var space = new SpaceInfo();
            while (field.Next())
            {
                if (field.Number == 1) space.Name = field.String;
                else if (field.Number == 2) space.TickHz = (int)field.UInt32;
                else if (field.Number == 3) space.Precision = field.Float;
                else if (field.Number == 4) space.ViewRadius = field.Float;
                else if (field.Number == 5) space.Entity = field.Entity;
            }
            return space.TickHz > 0 ? space : throw new InvalidDataException("a space has no tick rate");
        }
    }

    internal sealed class Enter
    {
        public readonly uint ShortId;
        public readonly EntityId Entity;
        public readonly uint Kind;
        public readonly Pose Pose;
        public readonly ReadOnlyMemory<byte> Edits;

        public Enter(ProtoReader field)
        {
            var entity = ReadOnlyMemory<byte>.Empty;
            while (field.Next())
            {
                if (field.Number == 1) ShortId = field.UInt32;
                else if (field.Number == 2) entity = field.Bytes;
                else if (field.Number == 3) Kind = field.UInt32;
                else if (field.Number == 4) Pose = Pose.Read(field.Message);
                else if (field.Number == 5) Edits = field.Bytes;
            }
            Entity = EntityId.Read(entity.Span);
        }
    }

    internal readonly struct Update
    {
        public readonly uint ShortId;
        public readonly ReadOnlyMemory<byte> Edits;

        public Update(ProtoReader field) : this()
        {
            while (field.Next())
            {
                if (field.Number == 1) ShortId = field.UInt32;
                else if (field.Number == 2) Edits = field.Bytes;
            }
        }
    }
}
