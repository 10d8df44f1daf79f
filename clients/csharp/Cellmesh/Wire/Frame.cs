#nullable enable

namespace Cellmesh.Wire
{
    using System;
    using System.Collections.Generic;
    using System.IO;

    internal sealed class Frame : ServerMessage
    {
        /// <summary>The short id of a series' source: the entity that its frames come from.</summary>
        public const uint SourceShortId = 0;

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

        /// <summary>Null stands for an event from a newer Cellmesh, which still takes up an event number.</summary>
        public readonly List<Event?> Events = new List<Event?>();
        public readonly EntityId Entity;
        public readonly ulong FirstEvent;
        public readonly InputAck? InputAck;

        public Frame(ProtoReader reader)
        {
            var entity = ReadOnlyMemory<byte>.Empty;
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case FrameFields.Part: Part = (Part)reader.UInt32; break;
                    case FrameFields.Tick: Tick = reader.UInt64; break;
                    case FrameFields.LastCall: LastCall = reader.UInt64; break;
                    case FrameFields.Reset: Reset = reader.Bool; break;
                    case FrameFields.Schema: Schema = new Schema(reader.Message); break;
                    case FrameFields.Space: Space = ReadSpace(reader.Message); break;
                    case FrameFields.Leaves: reader.AddTo(Leaves); break;
                    case FrameFields.Enters: Enters.Add(new Enter(reader.Message)); break;
                    case FrameFields.Moves: Moves = reader.Bytes; break;
                    case FrameFields.Updates: Updates.Add(new Update(reader.Message)); break;
                    case FrameFields.Events: Events.Add(Event.Read(reader.Message)); break;
                    case FrameFields.Entity: entity = reader.Bytes; break;
                    case FrameFields.FirstEvent: FirstEvent = reader.UInt64; break;
                    case FrameFields.InputAck: InputAck = new InputAck(reader.Message); break;
                }
            }
            if (Part == Part.Watched) Entity = EntityId.Read(entity.Span);
        }

        /// <summary>A newer server may have parts that this client does not know.</summary>
        public bool HasKnownPart => Part is Part.Base or Part.Cell or Part.Avatar or Part.Watched;

        /// <summary>The series' source, if it enters in this frame.</summary>
        public EntityId? Source => Enters.Find(enter => enter.ShortId == SourceShortId)?.Entity;

        public bool EndsWatch => Part == Part.Watched && (Reset || Leaves.Contains(SourceShortId)) && Source is null;

        private static SpaceInfo ReadSpace(ProtoReader reader)
        {
            var space = new SpaceInfo();
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case SpaceFields.Name: space.Name = reader.String; break;
                    case SpaceFields.TickHz: space.TickHz = (int)reader.UInt32; break;
                    case SpaceFields.Precision: space.Precision = reader.Float; break;
                    case SpaceFields.ViewRadius: space.ViewRadius = reader.Float; break;
                    case SpaceFields.Entity: space.Entity = reader.Entity; break;
                    case SpaceFields.Rewinds: space.Rewinds = reader.Bool; break;
                }
            }
            if (space.TickHz <= 0) throw new InvalidDataException("a space has no tick rate");
            return space;
        }
    }

    internal sealed class Enter
    {
        public readonly uint ShortId;
        public readonly EntityId Entity;
        public readonly uint Kind;
        public readonly Pose Pose;
        public readonly ReadOnlyMemory<byte> Edits;

        public Enter(ProtoReader reader)
        {
            var entity = ReadOnlyMemory<byte>.Empty;
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case EnterFields.ShortId: ShortId = reader.UInt32; break;
                    case EnterFields.Entity: entity = reader.Bytes; break;
                    case EnterFields.Kind: Kind = reader.UInt32; break;
                    case EnterFields.Pose: Pose = Pose.Read(reader.Message); break;
                    case EnterFields.Edits: Edits = reader.Bytes; break;
                }
            }
            Entity = EntityId.Read(entity.Span);
        }
    }

    internal readonly struct Update
    {
        public readonly uint ShortId;
        public readonly ReadOnlyMemory<byte> Edits;

        public Update(ProtoReader reader) : this()
        {
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case UpdateFields.ShortId: ShortId = reader.UInt32; break;
                    case UpdateFields.Edits: Edits = reader.Bytes; break;
                }
            }
        }
    }
}
