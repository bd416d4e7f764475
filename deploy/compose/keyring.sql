CREATE DATABASE lacuna_keyring;
