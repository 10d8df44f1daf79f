#nullable enable

namespace Cellmesh.Wire
{
    using System;
    using System.Collections.Generic;
    using System.IO;

    /// <summary>In units of the space's precision, and in 256ths of a turn.</summary>
    internal struct Pose
    {
        public int X, Y, Z;
        public byte Facing;

        public static Pose Read(ProtoReader field)
        {
            var pose = default(Pose);
            while (field.Next())
            {
                if (field.Number == 1) pose.X = field.SInt32;
                else if (field.Number == 2) pose.Y = field.SInt32;
                else if (field.Number == 3) pose.Z = field.SInt32;
                else if (field.Number == 4) pose.Facing = (byte)field.UInt32;
            }
            return pose;
        }
    }

    internal struct Move
    {
        public uint ShortId;
        public int X, Y, Z;
        public byte? Facing;

        public static IEnumerable<Move> ReadAll(ReadOnlyMemory<byte> bytes)
        {
            var next = 0ul;
            for (var cursor = new Cursor(bytes); !cursor.IsEmpty; next++)
            {
                var head = cursor.Varint();
                next += head >> 4;
                yield return new Move
                {
                    ShortId = next <= uint.MaxValue ? (uint)next : throw new InvalidDataException("a short id is over 32 bits"),
                    X = (head & 1) == 0 ? 0 : Cursor.Unzigzag(cursor.Varint()),
                    Y = (head & 2) == 0 ? 0 : Cursor.Unzigzag(cursor.Varint()),
                    Z = (head & 4) == 0 ? 0 : Cursor.Unzigzag(cursor.Varint()),
                    Facing = (head & 8) == 0 ? null : cursor.Byte(),
                };
            }
        }

        public readonly Pose From(Pose pose) =>
            new Pose { X = pose.X + X, Y = pose.Y + Y, Z = pose.Z + Z, Facing = Facing ?? pose.Facing };
    }
}
