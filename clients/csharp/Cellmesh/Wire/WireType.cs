#nullable enable

namespace Cellmesh.Wire
{
    /// <summary>Protobuf's wire types. A field begins with a tag, which has its wire type below its number.</summary>
    internal static class WireType
    {
        public const int Varint = 0;
        public const int Fixed64 = 1;
        public const int Delimited = 2;
        public const int Fixed32 = 5;

        /// <summary>How many bits of a tag the wire type takes.</summary>
        public const int Bits = 3;
        public const int Mask = (1 << Bits) - 1;
    }
}
