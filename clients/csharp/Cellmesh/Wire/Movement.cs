#nullable enable

namespace Cellmesh.Wire
{
    using System;
    using System.Collections.Generic;
    using System.IO;

    /// <summary>In units of the space's precision, and in 256ths of a turn.</summary>
    internal struct Pose
    {
        public int X;
        public int Y;
        public int Z;
        public byte Facing;

        public static Pose Read(ProtoReader reader)
        {
            var pose = default(Pose);
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case PoseFields.X: pose.X = reader.SInt32; break;
                    case PoseFields.Y: pose.Y = reader.SInt32; break;
                    case PoseFields.Z: pose.Z = reader.SInt32; break;
                    case PoseFields.Facing: pose.Facing = (byte)reader.UInt32; break;
                }
            }
            return pose;
        }
    }

    /// <summary>How far one entity moved since the previous frame. "Movement" in docs/protocol.md gives the format.</summary>
    internal struct Move
    {
        public uint ShortId;
        public int X;
        public int Y;
        public int Z;

        /// <summary>The new facing, or null if the entity did not turn.</summary>
        public byte? Facing;

        public static IEnumerable<Move> ReadAll(ReadOnlyMemory<byte> bytes)
        {
            var cursor = new Cursor(bytes);
            var nextShortId = 0ul;
            while (!cursor.IsEmpty)
            {
                var head = cursor.Varint();
                var gap = head >> HeadBits.MoveFlags;
                var shortId = nextShortId + gap;
                if (shortId > uint.MaxValue) throw new InvalidDataException("a short id is over 32 bits");
                nextShortId = shortId + 1;

                var move = new Move { ShortId = (uint)shortId };
                if ((head & MoveFlag.X) != 0) move.X = Cursor.Unzigzag(cursor.Varint());
                if ((head & MoveFlag.Y) != 0) move.Y = Cursor.Unzigzag(cursor.Varint());
                if ((head & MoveFlag.Z) != 0) move.Z = Cursor.Unzigzag(cursor.Varint());
                if ((head & MoveFlag.Facing) != 0) move.Facing = cursor.Byte();
                yield return move;
            }
        }

        public readonly Pose ApplyTo(Pose pose) =>
            new Pose { X = pose.X + X, Y = pose.Y + Y, Z = pose.Z + Z, Facing = Facing ?? pose.Facing };
    }
}
