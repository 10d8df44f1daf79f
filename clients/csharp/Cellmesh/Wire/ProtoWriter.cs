#nullable enable

namespace Cellmesh.Wire
{
    using System.Collections.Generic;
    using System.Text;

    /// <summary>Writes one protobuf message, and leaves out fields that have their defaults.</summary>
    internal sealed class ProtoWriter
    {
        private readonly List<byte> written = new List<byte>();

        public ProtoWriter Number(int field, ulong number) => number == 0 ? this : Varint((ulong)field << 3).Varint(number);

        public ProtoWriter Bool(int field, bool value) => Number(field, value ? 1ul : 0);

        public ProtoWriter String(int field, string? text) => Bytes(field, Encoding.UTF8.GetBytes(text ?? ""));

        public ProtoWriter Bytes(int field, byte[]? bytes) => bytes is null || bytes.Length == 0 ? this : Counted(field, bytes);

        public ProtoWriter Message(int field, ProtoWriter? message) => message is null ? this : Counted(field, message.written);

        public byte[] ToArray() => written.ToArray();

        private ProtoWriter Counted(int field, ICollection<byte> bytes)
        {
            Varint((ulong)field << 3 | 2).Varint((ulong)bytes.Count).written.AddRange(bytes);
            return this;
        }

        private ProtoWriter Varint(ulong number)
        {
            for (; number >= 0x80; number >>= 7) written.Add((byte)(number | 0x80));
            written.Add((byte)number);
            return this;
        }
    }
}
